package workspace

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/runs"
)

// join returns the one commit that stands for heads, or for the base if there
// are none, and whether that is a merge made here.
//
// A conflict is refused, unless resolver names someone to leave it to. Then the
// commit has markers, and its message says where and for whom.
func (r *Repo) join(ctx context.Context, heads []runs.Head, resolver string) (c commit, merged bool, err error) {
	if len(heads) == 0 {
		heads = []runs.Head{{Commit: r.source.Base}}
	}
	err = r.fetchCommits(ctx, heads)
	if err == nil {
		heads, err = r.reduce(ctx, heads)
	}
	if err != nil {
		return c, false, err
	}
	if len(heads) == 1 {
		c, err = r.read(ctx, heads[0].Commit)
		return c, false, err
	}
	key := fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, heads)))
	if id, _ := os.ReadFile(r.storePath("merges", key)); commitID.Match(id) {
		c, err = r.read(ctx, string(id))
		return c, true, err
	}
	m := &merge{Repo: r, heads: heads, resolver: resolver}
	c, err = m.make(ctx)
	if err == nil {
		err = r.writeNote("whole", c.id, "")
	}
	if err == nil && len(m.conflicts) == 0 {
		err = r.writeNote("merges", key, c.id)
	}
	return c, true, err
}

func commitsOf(heads []runs.Head) (ids []string) {
	for _, h := range heads {
		ids = append(ids, h.Commit)
	}
	return ids
}

func stepsOf(heads []runs.Head) (steps []string) {
	for _, h := range heads {
		steps = append(steps, h.Step)
	}
	return steps
}

// reduce drops the heads that others already contain, and keeps the order.
func (r *Repo) reduce(ctx context.Context, heads []runs.Head) ([]runs.Head, error) {
	if len(heads) == 1 {
		return heads, nil
	}
	out, err := r.run(ctx, append([]string{"merge-base", "--independent"}, commitsOf(heads)...)...)
	wanted := map[string]bool{}
	for id := range strings.FieldsSeq(out) {
		wanted[id] = true
	}
	return slices.DeleteFunc(slices.Clone(heads), func(h runs.Head) bool {
		keep := wanted[h.Commit]
		delete(wanted, h.Commit)
		return !keep
	}), err
}

// merge makes one commit with every head as a parent. Its id depends on the
// heads alone, so that steps with the same needs share it on any machine.
type merge struct {
	*Repo
	heads     []runs.Head
	resolver  string
	conflicts conflicts

	// What each head has changed since the fork of them all; read only after a conflict.
	fork    string
	changes map[string][]string
}

func (m *merge) make(ctx context.Context) (c commit, err error) {
	ids := commitsOf(m.heads)
	latest, err := m.runWithInput(ctx, strings.Join(ids, "\n")+"\n", "log", "--stdin", "--no-walk", "--format=%ct")
	if err != nil {
		return c, err
	}
	_, _ = fmt.Sscan(latest, &c.time)
	c.id = ids[0]
	for i := 1; i < len(ids); i++ {
		ours, theirs := "earlier-steps", label(m.heads[i].Step)
		if i == 1 && label(m.heads[0].Step) != theirs {
			ours = label(m.heads[0].Step)
		}
		if err := cmp.Or(writeFile(m.dir, "refs/heads/"+ours, c.id+"\n"), writeFile(m.dir, "refs/heads/"+theirs, ids[i]+"\n")); err != nil {
			return c, err
		}
		out, err := m.list(ctx, "merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs)
		if exited(err, 1) && len(out) > 1 {
			err = m.noteConflicts(ctx, i, out[1:])
		}
		if err != nil {
			return c, err
		}
		if len(m.conflicts) > 0 && m.resolver == "" {
			return c, m.conflicts.refusal()
		}
		// Until the last, these commits serve only to give the next merge its ancestry.
		c.tree, c.parents, c.message = out[0], []string{c.id, ids[i]}, "Partial merge\n"
		if i == len(ids)-1 {
			c.parents, c.message = ids, "Merge steps "+listFirst(stepsOf(m.heads), 5)+"\n"+m.conflicts.trailers(m.resolver)
		}
		if c, err = m.write(ctx, c); err != nil {
			return c, err
		}
	}
	return c, nil
}

var invalidInRef = regexp.MustCompile(`[^\w-]+`)

// label is a branch name for a step, which git puts in conflict markers.
func label(step string) string {
	return fmt.Sprintf("step-%.100s", strings.TrimRight(invalidInRef.ReplaceAllString(step, "-"), "-"))
}

// noteConflicts notes that head i conflicts in files, with those before it that changed them.
func (m *merge) noteConflicts(ctx context.Context, i int, files []string) (err error) {
	if m.changes == nil {
		m.changes = map[string][]string{}
		if m.fork, err = m.run(ctx, append([]string{"merge-base", "--octopus"}, commitsOf(m.heads)...)...); err != nil {
			return err
		}
	}
	for _, h := range m.heads[:i] {
		if _, known := m.changes[h.Commit]; !known {
			if m.changes[h.Commit], err = m.list(ctx, "diff-tree", "-r", "-z", "--name-only", m.fork, h.Commit); err != nil {
				return err
			}
		}
	}
	for _, file := range files {
		others := slices.DeleteFunc(slices.Clone(m.heads[:i]), func(h runs.Head) bool { return !slices.Contains(m.changes[h.Commit], file) })
		if len(others) == 0 { // a rename, or a file in the way of a folder
			others = m.heads[:i]
		}
		m.conflicts = m.conflicts.plus(conflict{file, listFirst(append(stepsOf(others), m.heads[i].Step), 10)})
	}
	return nil
}
