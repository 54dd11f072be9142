package service

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

// Resolve turns @latest, or the prefix of a recent run's id, into an id.
func (s *Service) Resolve(ctx context.Context, ref string) (string, error) {
	if runs.IsID(ref) || ref == ledger.System {
		return ref, nil
	}
	recent := 1000
	if ref == "@latest" {
		recent, ref = 1, ""
	}
	found, _, err := s.newest(ctx, store.Query{Limit: recent})
	if err != nil {
		return "", err
	}
	found = slices.DeleteFunc(found, func(l store.Listing) bool { return !strings.HasPrefix(l.Run, ref) })
	switch {
	case len(found) == 1:
		return found[0].Run, nil
	case len(found) > 1:
		return "", engine.Refuse(engine.ErrInvalid, "%q starts the ids of %d runs, such as %s and %s: give more of it",
			ref, len(found), found[0].Run, found[1].Run)
	case ref == "":
		return "", s.unknown(ctx, "there are no runs yet; start one with `orchestrator run PLAN`")
	}
	return "", s.unknown(ctx, "no recent run's id starts with %.80q; `orchestrator list` shows them", ref)
}

// List returns the root runs that q picks, newest first. If before names a run,
// it returns only those submitted before that one.
func (s *Service) List(ctx context.Context, q store.Query, before string) (page []runs.Run, err error) {
	if before != "" {
		if q.Before, err = s.listing(ctx, before); err != nil {
			return nil, err
		}
	}
	// A short page means that there are no more, so it is filled up if runs are pruned while it is read.
	for page = []runs.Run{}; q.Limit > 0; {
		found, live, err := s.newest(ctx, q)
		if err != nil {
			return nil, err
		}
		had := len(page)
		for _, l := range found {
			if run, ok := live[l.Run]; ok {
				page = append(page, run)
			} else if summary, err := s.catalog.Summary(ctx, l.Run); err != nil {
				return nil, err
			} else if summary != nil {
				page = append(page, outline(summary))
			}
		}
		if len(found) < q.Limit {
			break
		}
		q.Before, q.Limit = &found[len(found)-1], q.Limit-(len(page)-had)
	}
	return page, nil
}

// newest returns the runs that q picks, with the outlines of those that are in memory.
func (s *Service) newest(ctx context.Context, q store.Query) (found []store.Listing, live map[string]runs.Run, err error) {
	live = map[string]runs.Run{}
	// Memory first, so that a run which is archived meanwhile is seen twice and not never.
	next := q
	look := func(time.Time) {
		var picked []*engine.Run
		picked, next.Before = s.core.Engine.Newest(next)
		for _, r := range picked {
			found, live[r.ID()] = append(found, r.Listing()), r.Outline()
		}
		next.Limit -= len(picked)
	}
	for err = s.doNow(look); err == nil && next.Before != nil; {
		err = s.doNow(look)
	}
	if err == nil {
		err = s.do(ctx, func(time.Time) {}) // all that was seen is committed
	}
	if err != nil {
		return nil, nil, err
	}
	archived, err := s.catalog.Find(ctx, q)
	found = append(found, slices.DeleteFunc(archived, func(l store.Listing) bool { _, seen := live[l.Run]; return seen })...)
	slices.SortFunc(found, func(a, b store.Listing) int { return b.Compare(a) })
	return found[:min(len(found), q.Limit)], live, err
}

func (s *Service) listing(ctx context.Context, id string) (*store.Listing, error) {
	var l store.Listing
	err := s.withLive(ctx, id, func(_ time.Time, r *engine.Run) error { l = r.Listing(); return nil })
	if !errors.Is(err, errArchived) {
		return &l, err
	}
	summary, err := s.summary(ctx, id)
	if err != nil {
		return nil, err
	}
	return new(summary.Listing()), nil
}
