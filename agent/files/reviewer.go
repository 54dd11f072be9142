package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/private"
	"example.com/rostrum/internal/base/ctime"
	"example.com/rostrum/internal/taskstate"
)

var errChanged = errors.New("has changed since the run began, and a reviewer takes no orders from the work")

// instructionSource returns where instructions and skills are read, given their paths in the
// working directory. The work under review must not instruct its own reviewer.
func (c Config) instructionSource(ctx context.Context, s *agent.Session, paths ...string) (directory, error) {
	d := c.workingDirectory(s)
	switch task := private.Of(s).Task; {
	case !taskstate.ForReview(task.Task):
	case task.Workspace == nil:
		if !task.Began.IsZero() {
			d.since = task.Began.Add(-ctime.Tick)
		}
	default:
		var err error
		if d.dir, err = taskstate.Of(task).BaseFiles(ctx, paths...); err != nil {
			return d, fmt.Errorf("read a reviewer's instructions and skills from the run's base: %w", err)
		}
		// The reviewer's own commands may run the work, which could then change the copy.
		d.since = time.Now()
	}
	return d, nil
}

func (t *tree) changed(info fs.FileInfo) bool {
	return !t.since.IsZero() && info != nil && ctime.After(info, t.since)
}

// checkUnchanged checks one element of a path. A folder's change time also moves when its
// entries change, and those are checked separately, so a folder fails only if it may have
// been moved here. A move changes its parent too. The working directory has nearly always
// changed, so directly under it the sign of a move is a change time later than the modification time.
func (t *tree) checkUnchanged(name string, info fs.FileInfo) error {
	if !t.changed(info) {
		return nil
	}
	if info.IsDir() {
		above, err := t.root.Lstat(path.Dir(name))
		if err == nil && !t.changed(above) || path.Dir(name) == "." && ctime.OfEntries(info) {
			return nil
		}
	}
	return fmt.Errorf("%s %w", name, errChanged)
}

// checkAllUnchanged checks a skill whole, since a command may read or run any of its files.
func (t *tree) checkAllUnchanged() error {
	if t.since.IsZero() {
		return nil
	}
	return fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		info, err := entry.Info()
		if err == nil && t.changed(info) {
			err = fmt.Errorf("%s %w", path.Join(path.Base(t.dir), name), errChanged)
		}
		return err
	})
}
