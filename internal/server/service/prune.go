package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/server/backup"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// pruneBatch keeps the event that lists the runs well within a line's size.
const pruneBatch = 200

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
	picked, err := s.pick(ctx, p)
	if err != nil {
		return nil, err
	}
	ids := []string{}
	for batch := range slices.Chunk(picked, pruneBatch) {
		if !p.DryRun {
			if err := s.remove(batch, p.Actor); err != nil {
				return ids, err
			}
		}
		for _, run := range batch {
			ids = append(ids, run.Run)
		}
	}
	return ids, nil
}

func (s *Service) pick(ctx context.Context, p Pruning) (picked []ledger.Pruned, err error) {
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
	var roots []*store.Summary
	var cutoff time.Time // no descendant of a root ended after this
	for _, id := range sortedSet(p.Runs) {
		summary, err := s.summary(ctx, id)
		if err != nil {
			return nil, err
		}
		roots = append(roots, summary)
		if summary.Children > 0 && summary.Archived.After(cutoff) {
			cutoff = summary.Archived
		}
	}
	if len(p.Runs) == 0 {
		cutoff = time.Now().Add(-p.OlderThan)
	}
	var children []*store.Summary
	err = s.store.Oldest(ctx, func(summary *store.Summary) bool {
		switch {
		case summary.Ended.After(cutoff):
			return false
		case summary.Parent != nil:
			children = append(children, summary)
		case len(p.Runs) == 0:
			roots = append(roots, summary)
		}
		return true
	})
	if err != nil {
		return nil, err
	}
	return s.wholeTrees(ctx, roots, children)
}

// wholeTrees lists the roots, and then those children whose root is among them
// or is gone. So a prune that is cut short leaves no root without its children,
// and the next one takes the children that it left.
func (s *Service) wholeTrees(ctx context.Context, roots, children []*store.Summary) (picked []ledger.Pruned, err error) {
	goes := map[string]bool{}
	for _, root := range roots {
		goes[root.Run] = true
		picked = append(picked, ledger.Pruned{Run: root.Run, Key: root.Key})
	}
	for _, child := range children {
		root := child.Parent.Root
		if _, known := goes[root]; !known {
			_, err := s.Run(ctx, root, false)
			goes[root] = errors.Is(err, engine.ErrUnknown)
			if err != nil && !goes[root] {
				return nil, err
			}
		}
		if goes[root] {
			picked = append(picked, ledger.Pruned{Run: child.Run})
		}
	}
	return picked, nil
}

// remove deletes runs, and any whose prune was cut short. Nothing is archived meanwhile:
// a new run may have taken one of their keys, whose old record must be gone first.
func (s *Service) remove(runs []ledger.Pruned, actor string) error {
	s.archiving.Lock()
	defer s.archiving.Unlock()
	return s.removeLocked(runs, actor)
}

func (s *Service) removeLocked(runs []ledger.Pruned, actor string) error {
	err := s.do(s.ctx, func(now time.Time) {
		if len(runs) > 0 {
			s.core.System.StartPrune(now, runs, actor)
		}
		runs = s.core.System.Pruning()
	})
	if err != nil || len(runs) == 0 {
		return err
	}
	for _, run := range runs {
		if err := s.keepTrying(func() error { return s.store.Remove(s.ctx, run) }); err != nil {
			return err
		}
		if err := s.keepTrying(func() error { return s.cfg.Storage.Blobs.Remove(s.ctx, run.Run) }); err != nil {
			return err
		}
	}
	return s.do(s.ctx, func(now time.Time) { s.core.FinishPrune(now, actor) })
}

// Backup writes every run and the @system ledger, as of one commit. Work goes on meanwhile.
func (s *Service) Backup(ctx context.Context, w io.Writer) error {
	archiverIdle := func() error { s.archiving.Lock(); defer s.archiving.Unlock(); return nil }
	if err := s.unlessStuck(archiverIdle); err != nil {
		return err
	}
	s.removing.Lock()
	defer s.removing.Unlock()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)() // the next owner may prune what this is reading
	// A deposed owner would pass off an old state as the present one.
	if err := s.confirmOwnership(ctx); err != nil {
		return err
	}
	s.archiving.Lock()
	snapshot, err := s.store.Backup(ctx)
	s.archiving.Unlock()
	if err != nil {
		return err
	}
	return backup.Write(ctx, w, snapshot, s.cfg.Storage)
}
