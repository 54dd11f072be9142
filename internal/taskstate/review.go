package taskstate

import (
	"context"
	"errors"

	"example.com/rostrum/bus"
)

// ForReview reports whether t is a review, or is done for one. It should then take
// no instructions from files that the run may have changed.
func ForReview(t bus.Task) bool { return t.Review != nil || t.ForReview }

// BaseFiles returns a folder that has the given paths of the workspace as they
// were before any step of the run. They are relative to the clone, and may be folders.
// It lasts for the attempt. It is an error if the run has no workspace.
func (s *State) BaseFiles(ctx context.Context, paths ...string) (dir string, err error) {
	if s.Clone == nil {
		return "", errors.New("the run has no workspace, and so no base")
	}
	defer s.PauseIdleTimeout()()
	return s.Clone.Base(ctx, paths...)
}

// RevertToBase puts every file and folder of the clone that has one of the given names
// back as it was before any step of the run, and returns the files that differed.
// It is only for a task that is ForReview, and does nothing if the run has no workspace.
func (s *State) RevertToBase(ctx context.Context, names ...string) (differed []string, err error) {
	if s.Clone == nil {
		return nil, nil
	}
	defer s.PauseIdleTimeout()()
	return s.Clone.Revert(ctx, names...)
}
