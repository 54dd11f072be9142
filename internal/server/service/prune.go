package service

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// pruneBatch is how many runs are removed together, unless one tree has more.
const pruneBatch = 1000

// retainLoop removes runs as they pass their retention.
func (s *Service) retainLoop() {
	for retain := s.cfg.Retain; retain > 0 && s.ctx.Err() == nil; {
		if _, err := s.prune(s.ctx, Pruning{OlderThan: retain}); err != nil && s.ctx.Err() == nil {
			s.cfg.Log.Warn("old runs were not pruned", "error", err)
		}
		sleep.For(s.ctx, min(max(retain/10, time.Second), time.Hour))
	}
}

// Pruning picks finished runs: those named, or else those that ended longer ago than OlderThan.
type Pruning struct {
	Runs      []string
	OlderThan time.Duration
	DryRun    bool
	Actor     string
}

// Prune removes finished runs for good, with their blobs and submit keys, and returns their ids.
// By then nothing that they held is left in the streams' files, or in a cache.
func (s *Service) Prune(ctx context.Context, p Pruning) ([]string, error) {
	var ids []string
	if err := s.unlessStuck(func() (err error) { ids, err = s.prune(ctx, p); return err }); err != nil {
		return nil, err // prune may still be running, and so own ids
	}
	return ids, nil
}

func (s *Service) prune(ctx context.Context, p Pruning) ([]string, error) {
	s.removing.Lock()
	defer s.removing.Unlock()
	trees, err := s.pick(ctx, p)
	if err != nil {
		return nil, err
	}
	ids := []string{}
	for len(trees) > 0 {
		// A tree's removal is recorded in one commit, so that a crash can't leave a part of it.
		var batch []ledger.Pruned
		for ; len(trees) > 0 && len(batch) < pruneBatch; trees = trees[1:] {
			batch = append(batch, trees[0]...)
		}
		if !p.DryRun {
			if err := s.checkRemovable(ctx, batch); err != nil {
				return ids, err
			}
			// All that were picked had ended before the first batch, so its trim serves them all.
			if err := s.remove(batch, p.Actor, len(ids) == 0); err != nil {
				return ids, err
			}
		}
		for _, run := range batch {
			ids = append(ids, run.Run)
		}
	}
	return ids, nil
}

// pick returns the runs of each tree that is to go.
func (s *Service) pick(ctx context.Context, p Pruning) (trees [][]ledger.Pruned, err error) {
	// First, so that a prune which is repeated after a crash says "no such run" only once that is so on disk.
	if err := s.remove(nil, "", true); err != nil {
		return nil, err
	}
	for _, id := range p.Runs {
		run, err := s.Run(ctx, id, false)
		if err != nil {
			return nil, err
		}
		if run.Parent != nil {
			return nil, engine.Refuse(engine.ErrConflict, "run %s is a child, and goes only with its tree: prune run %s", id, run.Parent.Root)
		}
		if !run.Status.Ended() {
			return nil, engine.Refuse(engine.ErrConflict, "run %s has not ended: %s", id, cmp.Or(run.Error, "cancel it first"))
		}
	}
	// Whatever ended before a takeover must be waiting for the archiver, or it would be archived after its removal.
	if err := s.confirmOwnership(ctx); err != nil {
		return nil, err
	}
	if err := s.archive(); err != nil {
		return nil, err
	}
	cutoff := time.Now().Add(-p.OlderThan)
	// A salvage can leave a child unfinished under a root that has ended or is lost. It needs the tree's blobs.
	unfinished, stopping := map[string]string{}, map[string]bool{} // by root
	var live []*engine.Run
	err = s.doNow(func(time.Time) {
		live = s.core.Engine.Runs()
		for _, r := range live {
			if r.AwaitsStop() {
				stopping[r.Root()] = true
			}
		}
	})
	if err != nil {
		return nil, err
	}
	for _, r := range live { // off the lock, since there may be very many, and their ids never change
		unfinished[r.Root()] = r.ID()
	}
	if len(p.Runs) == 0 {
		return s.endedBefore(ctx, cutoff, unfinished)
	}
	for _, id := range sortedSet(p.Runs) {
		if stopping[id] {
			return nil, engine.Refuse(engine.ErrConflict, "run %s has ended, but an attempt of its is still being stopped: try again in a moment", id)
		}
		if child := unfinished[id]; child != "" {
			return nil, engine.Refuse(engine.ErrConflict, "run %s has ended, but its child %s has not ended: cancel that first", id, child)
		}
		root, err := s.summary(ctx, id)
		if err != nil {
			return nil, err
		}
		tree, err := s.addTree(ctx, nil, root)
		if err != nil {
			return nil, err
		}
		trees = append(trees, tree)
	}
	return trees, nil
}

// addTree appends an archived run and its descendants, whose ids follow from its own.
func (s *Service) addTree(ctx context.Context, tree []ledger.Pruned, run *store.Summary) ([]ledger.Pruned, error) {
	tree = append(tree, run.Pruned())
	for n := 1; n <= run.Children; n++ {
		child, err := s.store.Summary(ctx, engine.ChildID(run.Run, n))
		if child != nil {
			tree, err = s.addTree(ctx, tree, child)
		}
		if err != nil {
			return nil, err
		}
	}
	return tree, nil
}

// endedBefore picks the trees that ended by the cutoff, but for those with an unfinished run. It reads
// no summary of a run that ended later, unless it meets children that have lost their root.
func (s *Service) endedBefore(ctx context.Context, cutoff time.Time, unfinished map[string]string) (trees [][]ledger.Pruned, failed error) {
	rootless := map[string]bool{}
	err := s.store.Oldest(ctx, func(run *store.Summary) bool {
		switch {
		case run.Ended.After(cutoff):
			return false
		case run.Parent != nil:
			rootless[run.Parent.Root] = true
		case unfinished[run.Run] == "":
			var tree []ledger.Pruned
			tree, failed = s.addTree(ctx, nil, run)
			trees = append(trees, tree)
		}
		return failed == nil
	})
	if err := cmp.Or(err, failed); err != nil {
		return nil, err
	}
	for _, tree := range trees {
		delete(rootless, tree[0].Run)
	}
	for root := range rootless {
		summary, err := s.store.Summary(ctx, root)
		if err != nil {
			return nil, err
		}
		if summary != nil || unfinished[root] != "" {
			delete(rootless, root)
		}
	}
	if len(rootless) == 0 {
		return trees, nil
	}
	more, err := s.rootlessTrees(ctx, cutoff, rootless)
	return append(trees, more...), err
}

// rootlessTrees gathers the children of roots that were lost to damage, or to an earlier
// release's prune. They share the blobs under the root's id, so they go together or not at all.
func (s *Service) rootlessTrees(ctx context.Context, cutoff time.Time, roots map[string]bool) (trees [][]ledger.Pruned, err error) {
	children := map[string][]ledger.Pruned{}
	err = s.store.Oldest(ctx, func(run *store.Summary) bool {
		switch {
		case run.Parent == nil || !roots[run.Parent.Root]:
		case run.Ended.After(cutoff):
			delete(roots, run.Parent.Root)
		default:
			children[run.Parent.Root] = append(children[run.Parent.Root], ledger.Pruned{Run: run.Run})
		}
		return len(roots) > 0
	})
	for _, root := range slices.Sorted(maps.Keys(roots)) {
		trees = append(trees, append(children[root], ledger.Pruned{Run: root}))
	}
	return trees, err
}

// checkRemovable comes before a removal is recorded. After that, damage would stop every owner that tried to finish it.
func (s *Service) checkRemovable(ctx context.Context, runs []ledger.Pruned) error {
	for _, run := range runs {
		if err := cmp.Or(s.store.CheckRemovable(ctx, run), s.cfg.Storage.Blobs.CheckErasable(ctx, run.Run)); err != nil {
			return fmt.Errorf("run %s can't be pruned: %w", run.Run, err)
		}
	}
	return nil
}

// remove erases runs, and any whose prune was cut short. Nothing is archived meanwhile:
// a new run may have taken one of their keys, whose old record must be gone first.
func (s *Service) remove(runs []ledger.Pruned, actor string, trim bool) error {
	s.archiving.Lock()
	defer s.archiving.Unlock()
	return s.removeLocked(runs, actor, trim)
}

// removeLocked needs trim unless the journal has been erased since the runs ended.
func (s *Service) removeLocked(runs []ledger.Pruned, actor string, trim bool) error {
	err := s.do(s.ctx, func(now time.Time) {
		s.core.System.StartPrune(now, runs, actor)
		runs = s.core.System.Pruning()
	})
	if err != nil || len(runs) == 0 {
		return err
	}
	gone := make(map[string]bool, len(runs))
	for batch := range slices.Chunk(runs, pruneBatch) {
		var ids []string
		for _, run := range batch {
			ids, gone[run.Run] = append(ids, run.Run), true
		}
		if err := s.keepTrying(func() error { return s.catalog.Remove(s.ctx, batch) }); err != nil {
			return err
		}
		if err := s.keepTrying(func() error { return s.store.Remove(s.ctx, batch...) }); err != nil {
			return err
		}
		if err := s.keepTrying(func() error { return s.cfg.Storage.Blobs.Erase(s.ctx, ids...) }); err != nil {
			return err
		}
	}
	s.blobs.forget(gone)
	if s.cfg.Pruned != nil {
		s.cfg.Pruned(s.ctx, slices.Collect(maps.Keys(gone)))
	}
	// Last, because it needs room on the disk, and the rest makes room.
	if trim {
		err := s.keepTrying(func() error { return s.store.EraseTrimmed(s.ctx, core.Snapshot) })
		s.health.reset()
		if err != nil {
			return err
		}
	}
	return s.do(s.ctx, func(now time.Time) { s.core.FinishPrune(now, actor) })
}
