package engine

import (
	"slices"

	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

// Listing is what a list picks and orders a run by.
func (r *Run) Listing() store.Listing {
	l := store.Listing{Run: r.id, Title: r.title, Status: string(r.shownStatus()), Created: r.created.UnixMicro()}
	if r.plan != nil {
		l.Name = r.plan.Name
	}
	if r.broken != nil {
		l.Status = string(runs.Paused)
	}
	return l
}

// listedAtOnce bounds how many runs one call of Newest looks at.
const listedAtOnce = 2048

// Newest returns the root runs in memory that q picks, newest first. If it has
// left older ones to look at, rest is the q.Before of the call that goes on with them.
func (e *Engine) Newest(q store.Query) (found []*Run, rest *store.Listing) {
	end := len(e.roots)
	if q.Before != nil {
		end, _ = e.findRoot(*q.Before)
	}
	for i := end - 1; i >= 0 && len(found) < q.Limit; i-- {
		if end-i > listedAtOnce {
			return found, new(e.roots[i+1].Listing())
		}
		if r := e.roots[i]; q.Keeps(r.Listing(), r.labels) {
			found = append(found, r)
		}
	}
	return found, nil
}

func (e *Engine) findRoot(l store.Listing) (int, bool) {
	return slices.BinarySearchFunc(e.roots, l, func(r *Run, l store.Listing) int { return r.Listing().Compare(l) })
}

// addRoot passes over a child.
func (e *Engine) addRoot(r *Run) {
	if r.lineage == nil {
		i, _ := e.findRoot(r.Listing())
		e.roots = slices.Insert(e.roots, i, r)
	}
}

func (e *Engine) forgetRoot(r *Run) {
	if i, found := e.findRoot(r.Listing()); found {
		e.roots = slices.Delete(e.roots, i, i+1)
	}
}
