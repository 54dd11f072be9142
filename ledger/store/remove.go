package store

import (
	"context"

	"example.com/rostrum/ledger"
)

// CheckRemovable returns the damage that Remove would meet.
func (s *Store) CheckRemovable(ctx context.Context, run ledger.Pruned) error {
	_, _, err := s.history.Next(ctx, segmentKey(run.Run), 1)
	for _, key := range run.Keys() {
		if err == nil {
			_, _, err = s.keyRecord(ctx, key)
		}
	}
	return err
}

// Remove erases archived runs from all but the journal: their summaries first, so that
// nothing is listed which is not whole. It may be repeated, even by an owner that was
// deposed meanwhile. The runs' archiving must have been noted by a commit.
func (s *Store) Remove(ctx context.Context, pruned ...ledger.Pruned) error {
	// A submit key may go to a new run at any time. Its record is then seen below, or lies after this.
	last, err := s.history.Last(ctx)
	if err != nil {
		return err
	}
	var runs, keys []string
	for _, p := range pruned {
		runs, keys = append(runs, p.Run), append(keys, segmentKey(p.Run))
		for _, key := range p.Keys() {
			_, run, err := s.keyRecord(ctx, key)
			if err != nil {
				return err
			}
			if run == p.Run {
				keys = append(keys, submitKey(key))
			}
		}
	}
	if err := s.summaries.Erase(ctx, 0, runs...); err != nil {
		return err
	}
	return s.history.Erase(ctx, last, keys...)
}
