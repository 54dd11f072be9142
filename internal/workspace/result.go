package workspace

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"example.com/rostrum/runs"
)

// Join returns the commit that merges heads, and refuses a conflict.
func (r *Repo) Join(ctx context.Context, heads []runs.Head) (string, error) {
	c, _, err := r.join(ctx, heads, "")
	return c.id, err
}

// Diff returns the patch from one set of heads to another, or its summary.
// Conflicts on either side show as markers.
func (r *Repo) Diff(ctx context.Context, from, to []runs.Head, stat bool) (string, error) {
	args := []string{"diff-tree", "-r", "-M", "--patch"}
	if stat {
		args = []string{"diff-tree", "-r", "-M", "--stat=100", "--summary"}
	}
	for _, heads := range [][]runs.Head{from, to} {
		c, _, err := r.join(ctx, heads, "diff")
		if err != nil {
			return "", err
		}
		args = append(args, c.tree)
	}
	return r.run(ctx, args...)
}

// Export writes a commit's files in dir, which must be new or empty.
func (r *Repo) Export(ctx context.Context, id, dir string) error {
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !errors.Is(err, fs.ErrNotExist) {
		return refuse("%s is in the way: name a folder that is new or empty", dir)
	}
	return r.extract(ctx, id, resolve(dir))
}

func (r *Repo) extract(ctx context.Context, id, dir string) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	_, err := r.in(dir).run(ctx, "read-tree", "--reset", "-u", id)
	return err
}
