package store

import (
	"context"
	"math"

	"example.com/rostrum/ledger"
)

// Oldest calls visit with each summary, first archived first, until it returns false.
func (s *Store) Oldest(ctx context.Context, visit func(*Summary) bool) error {
	return s.summariesThrough(ctx, math.MaxUint64, visit)
}

func (s *Store) summariesThrough(ctx context.Context, last uint64, visit func(*Summary) bool) error {
	for from := uint64(1); ; {
		seq, data, err := s.summaries.Next(ctx, "", from)
		if err != nil || seq == 0 || seq > last {
			return err
		}
		if sum, err := readSummary(seq, data); err != nil || !visit(sum) {
			return err
		}
		from = seq + 1
	}
}

// Remove deletes an archived run: its summary first, so that nothing is listed
// which is not whole. It may be repeated, even by an owner that was deposed
// meanwhile. The run's archiving must have been noted by a commit.
func (s *Store) Remove(ctx context.Context, p ledger.Pruned) error {
	if err := s.summaries.Remove(ctx, p.Run, 0); err != nil {
		return err
	}
	if p.Key != "" {
		// By its sequence, because the key may since have gone to a new run.
		seq, run, err := s.keyRecord(ctx, p.Key)
		if err == nil && run == p.Run {
			err = s.history.Remove(ctx, submitKey(p.Key), seq)
		}
		if err != nil {
			return err
		}
	}
	return s.history.Remove(ctx, segmentKey(p.Run), 0)
}
