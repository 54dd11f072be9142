package store

import (
	"context"

	"example.com/rostrum/ledger"
)

// CheckRemovable returns the damage that Remove would meet.
func (s *Store) CheckRemovable(ctx context.Context, run ledger.Pruned) error {
	_, _, err := s.history.Next(ctx, segmentKey(run.Run), 1)
	if err == nil && run.Key != "" {
		_, _, err = s.keyRecord(ctx, run.Key)
	}
	return err
}
