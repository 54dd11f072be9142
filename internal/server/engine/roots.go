package engine

import (
	"cmp"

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
	looked := 0
	var last *Run
	look := func(next root) bool {
		switch r := next.run; {
		case q.Before != nil && next.id == q.Before.Run:
		case len(found) >= q.Limit:
			return false
		case looked == listedAtOnce:
			rest = new(last.Listing())
			return false
		default:
			if looked, last = looked+1, r; q.Keeps(r.Listing(), r.labels) {
				found = append(found, r)
			}
		}
		return true
	}
	if q.Before == nil {
		e.roots.Reverse(look)
	} else {
		e.roots.Descend(root{created: q.Before.Created, id: q.Before.Run}, look)
	}
	return found, rest
}

// root is a run's place in the order of listings.
type root struct {
	created int64
	id      string
	run     *Run
}

func (a root) before(b root) bool {
	return cmp.Or(cmp.Compare(a.created, b.created), cmp.Compare(a.id, b.id)) < 0
}

func (r *Run) asRoot() root { return root{r.created.UnixMicro(), r.id, r} }

// addRoot passes over a child.
func (e *Engine) addRoot(r *Run) {
	if r.lineage == nil {
		e.roots.Set(r.asRoot())
	}
}
