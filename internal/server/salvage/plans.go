package salvage

import (
	"context"
	"errors"
	"fmt"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
)

// planChanges returns the events that give kept the stored plans that were found beyond it, and copies their blobs.
func (s *salvage) planChanges(ctx context.Context, kept, latest *system.System, later map[uint64]*ledger.Event) ([]event.Event, error) {
	var failed error
	changes, lost := kept.PlanChanges(latest, later, func(blobs []*ledger.Value) bool {
		for _, v := range blobs {
			if intact, err := s.blobIntact(ctx, ledger.System, v.SHA256); !intact {
				failed = errors.Join(failed, err)
				return false
			}
		}
		failed = errors.Join(failed, s.copyPlan(ctx, blobs))
		return true
	}, s.actor)
	for _, name := range lost {
		s.lose(Loss{Run: ledger.System, What: fmt.Sprintf("the latest revision of stored plan %s: apply it again", name)})
	}
	return changes, failed
}

func (s *salvage) copyPlan(ctx context.Context, blobs []*ledger.Value) error {
	for _, v := range blobs {
		if err := s.copyBlob(ctx, blob{ledger.System, v.SHA256}); err != nil {
			return err
		}
	}
	return nil
}
