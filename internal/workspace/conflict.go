package workspace

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// conflict is a file that git could not merge, and a list of the steps that changed it.
type conflict struct{ file, steps string }

type conflicts []conflict

func (cs conflicts) plus(c conflict) conflicts {
	return append(slices.DeleteFunc(cs, func(old conflict) bool { return old.file == c.file }), c)
}

func (cs conflicts) lines() (lines []string) {
	for _, c := range cs {
		lines = append(lines, fmt.Sprintf("%s (steps %s)", quotePath(c.file), c.steps))
	}
	return lines
}

func (cs conflicts) refusal() error {
	return refuse("merge conflict in %s: make one of those steps need the other, or join them in a step with a prompt", listFirst(cs.lines(), 20))
}

// A merge's message lists its conflicts, so that they are known wherever the attempt is carried on.
const conflictTrailer = "Rostrum-Conflict: %q between %q for %q\n"

func (cs conflicts) trailers(resolver string) string {
	if len(cs) == 0 {
		return ""
	}
	var text strings.Builder
	for _, c := range cs {
		fmt.Fprintf(&text, conflictTrailer, c.file, c.steps, resolver)
	}
	return "\n" + text.String()
}

// conflictsFor returns those that were left to resolver in the history of a commit.
func (r *Repo) conflictsFor(ctx context.Context, resolver, id string) (cs conflicts, err error) {
	out, err := r.run(ctx, "log", "--merges", "--reverse", "--format=%B", id, "--")
	for line := range strings.SplitSeq(out, "\n") {
		var c conflict
		var whose string
		if n, _ := fmt.Sscanf(line, conflictTrailer, &c.file, &c.steps, &whose); n == 3 && whose == resolver {
			cs = cs.plus(c)
		}
	}
	return cs, err
}

var conflictMarker = regexp.MustCompile(`(?m)^(<{7,}|>{7,})( .*)?$`)

// unresolved returns the conflicts whose files have markers in a commit. A line
// that the base has too is the file's own, as in a manual of git.
func (r *Repo) unresolved(ctx context.Context, cs conflicts, id string) (left conflicts, err error) {
	markers := func(id, file string) []string {
		text, failure := r.run(ctx, "cat-file", "blob", id+":"+file)
		if failure != nil && !exited(failure, 128) { // which says that there is no such file
			err = failure
		}
		return conflictMarker.FindAllString(text, -1)
	}
	for _, c := range cs {
		if found := markers(id, c.file); len(found) > 0 {
			own := markers(r.source.Base, c.file)
			if slices.ContainsFunc(found, func(line string) bool { return !slices.Contains(own, line) }) {
				left = append(left, c)
			}
		}
	}
	return left, err
}
