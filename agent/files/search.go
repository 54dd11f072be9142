package files

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"
)

const (
	maxListed  = 1000
	maxMatches = 200
	lineBytes  = 1 << 20 // a longer line is searched in pieces
	quoteBytes = 300     // shown on each side of where a match starts
)

var errFull = errors.New("the page is full")

// results is one page of what a search finds.
type results struct {
	offset, limit, seen int
	lines               []string
}

func (r *results) add(line string) error {
	if len(r.lines) == r.limit {
		return errFull
	}
	r.seen++
	if r.seen > r.offset {
		r.lines = append(r.lines, line)
	}
	return nil
}

// report returns the page, given the error that ended the search. If nothing was found, it returns ifEmpty.
func (r *results) report(err error, ifEmpty string) (string, error) {
	switch {
	case errors.Is(err, errFull):
		r.lines = append(r.lines, fmt.Sprintf("[There are more: narrow the search, or continue with offset %d.]", r.seen))
	case errors.Is(err, errTimedOut):
		r.lines = append(r.lines, fmt.Sprintf("[The search %v, so it is incomplete: narrow it to a folder.]", errTimedOut))
	case err != nil:
		return "", err
	case r.seen == 0:
		return ifEmpty, nil
	case len(r.lines) == 0:
		return "", fmt.Errorf("there are only %d results: use a smaller offset", r.seen)
	}
	return printable([]byte(strings.Join(r.lines, "\n"))), nil
}

// walk visits what lies up to depth levels below dir, in order of name. It
// leaves out what is hidden, follows no link, and enters no .git or node_modules.
func (t *tree) walk(ctx context.Context, dir string, depth int, visit func(string, fs.FileInfo) error) error {
	f, err := t.root.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return explain(dir, err)
	}
	names, err := f.Readdirnames(-1)
	_ = f.Close()
	if err != nil {
		return explain(dir, err)
	}
	slices.Sort(names)
	for _, base := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		name := path.Join(dir, base)
		info, err := t.root.Lstat(name)
		if err != nil || t.hides(name, info) {
			continue
		}
		if err := visit(name, info); err != nil {
			return err
		}
		if info.IsDir() && depth > 1 && !isGit(base) && base != "node_modules" {
			// A folder that can't be read doesn't spoil the search.
			if err := t.walk(ctx, name, depth-1, visit); errors.Is(err, errFull) {
				return err
			}
		}
	}
	return context.Cause(ctx)
}

type listArgs struct {
	Pattern string
	Offset  int
}

func (t *tree) list(ctx context.Context, args listArgs) (string, error) {
	dir, glob := t.splitGlob(cmp.Or(args.Pattern, "."))
	start, err := t.resolve(dir, false)
	if err != nil {
		return "", err
	}
	match, err := compileGlob(glob)
	if err != nil {
		return "", err
	}
	depth := strings.Count(glob, "/") + 1
	if strings.Contains(glob, "**") {
		depth = math.MaxInt
	}
	found := results{offset: args.Offset, limit: maxListed}
	err = t.walk(ctx, start, depth, func(name string, info fs.FileInfo) error {
		below := strings.TrimPrefix(name, start+"/")
		switch {
		case info.IsDir() && (match.MatchString(below) || strings.HasSuffix(glob, "/") && match.MatchString(below+"/")):
			return found.add(name + "/")
		case match.MatchString(below):
			return found.add(name)
		}
		return nil
	})
	return found.report(err, "Nothing matches. To look in every folder, start the pattern with **/.")
}

// splitGlob splits a pattern into the folder where it starts and the rest. A
// folder's own name stands for what it holds.
func (t *tree) splitGlob(pattern string) (dir, glob string) {
	if rest, inside := t.relative(pattern); inside {
		pattern = rest // the working directory's own name may have wildcards
	}
	if name, err := t.resolve(pattern, false); err == nil {
		if info, err := t.root.Lstat(name); err == nil && info.IsDir() {
			return pattern, "*"
		}
	}
	fixed := pattern
	if i := strings.IndexAny(pattern, wildcards); i >= 0 {
		fixed = pattern[:i]
	}
	cut := strings.LastIndexByte(fixed, '/') + 1
	if pattern[cut:] == ".." || pattern[cut:] == "" {
		return pattern, "*"
	}
	return cmp.Or(pattern[:cut], "."), pattern[cut:]
}

type grepArgs struct {
	Pattern, Path, Glob string
	IgnoreCase          bool `json:"ignore_case"`
	Offset              int
}

func (t *tree) grep(ctx context.Context, args grepArgs) (string, error) {
	if args.IgnoreCase {
		args.Pattern = "(?i)" + args.Pattern
	}
	re, err := regexp.Compile(args.Pattern)
	if err != nil {
		return "", fmt.Errorf(`%w: use RE2 syntax, with \ before any of .*+?()[]{}|^$ that stands for itself`, err)
	}
	only, err := compileGlob("**/" + strings.TrimPrefix(cmp.Or(args.Glob, "*"), "./"))
	if err != nil {
		return "", err
	}
	start, err := t.resolve(cmp.Or(args.Path, "."), false)
	if err != nil {
		return "", err
	}
	found := results{offset: args.Offset, limit: maxMatches}
	r := bufio.NewReaderSize(nil, lineBytes)
	search := func(name string) error {
		f, _, err := t.openFile(name)
		if err != nil {
			return err
		}
		defer func() { _ = f.Close() }()
		r.Reset(contextReader{ctx, f})
		if isBinary(r) {
			return fmt.Errorf("%s is a binary file: only text can be searched", name)
		}
		return searchLines(r, re, name, t.excerpts(name, f), &found)
	}
	if info, statErr := t.root.Lstat(start); statErr != nil || !info.IsDir() {
		err = search(start)
	} else {
		err = t.walk(ctx, start, math.MaxInt, func(name string, info fs.FileInfo) error {
			if info.Mode().IsRegular() && only.MatchString(name) && errors.Is(search(name), errFull) {
				return errFull
			}
			return nil
		})
	}
	return found.report(err, "No matches.")
}

func searchLines(r *bufio.Reader, re *regexp.Regexp, name string, file *excerpts, found *results) error {
	var offset int64
	for line, matched := 1, 0; ; {
		piece, err := r.ReadSlice('\n')
		if len(piece) > 0 && matched != line {
			text := bytes.TrimSuffix(bytes.TrimSuffix(piece, []byte("\n")), []byte("\r"))
			if at := re.FindIndex(text); at != nil {
				matched = line
				if err := found.add(fmt.Sprintf("%s:%d:%s", name, line, quote(file, offset, text, at[0]))); err != nil {
					return err
				}
			}
		}
		offset += int64(len(piece))
		switch {
		case err == nil:
			line++
		case errors.Is(err, io.EOF):
			return nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return err
		}
	}
}

// quote returns the part around at of a line that starts at offset in its file.
func quote(file *excerpts, offset int64, line []byte, at int) string {
	from, to := max(at-quoteBytes, 0), min(at+quoteBytes, len(line))
	for from > 0 && from < at && !utf8.RuneStart(line[from]) {
		from++
	}
	for to < len(line) && to > at && !utf8.RuneStart(line[to]) {
		to--
	}
	text := file.show(offset+int64(from), offset+int64(to))
	if from > 0 {
		text = "…" + text
	}
	if to < len(line) {
		text += "…"
	}
	return text
}
