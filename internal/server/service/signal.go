package service

import (
	"context"
	"errors"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// UnknownSignal is the refusal of a name that no step can wait for. Its words give away the names that the plan has.
type UnknownSignal struct{ error }

func (e UnknownSignal) Unwrap() error { return e.error }

// Signal sends a run a signal. Its value is checked, and if it is large stored, before the lock is taken.
func (s *Service) Signal(ctx context.Context, id string, signal engine.Signal) (runs.Run, error) {
	var schemas []*plan.Schema
	var root string // if it may take the value
	err := s.withRun(ctx, id, func(_ time.Time, r *engine.Run) (err error) {
		if schemas, err = r.SignalSchemas(signal.Name); errors.Is(err, engine.ErrInvalid) {
			return UnknownSignal{err}
		}
		if !r.Outline().Status.Ended() {
			root = r.Root()
		}
		return err
	})
	if err != nil {
		return runs.Run{}, err
	}
	signal.Read(schemas)
	if v := signal.Stored(); root != "" && v != nil && v.IsBlob() {
		if err := s.room(len(signal.Value)); err != nil {
			return runs.Run{}, err
		}
		if err := s.blobs.store(ctx, root, v, signal.Value); err != nil {
			return runs.Run{}, err
		}
	}
	return s.Order(ctx, id, core.Signal{Signal: signal})
}
