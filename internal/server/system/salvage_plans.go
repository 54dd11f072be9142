package system

import (
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// PlanChanges is TokenChanges for stored plans. whole says whether a revision's blobs are intact.
// lost names the plans whose latest revision can't be had. Each keeps the one that s has, if any.
func (s *System) PlanChanges(snapshot *System, later map[uint64]*ledger.Event, whole func(blobs []*ledger.Value) bool, actor string) (changes []event.Event, lost []string) {
	want, beyond := s.newest(snapshot, later)
	var listing uint64 // the line that may list the next of a revision's schedules
	for _, e := range beyond {
		switch {
		case e.Type == ledger.PlanApplied, e.Type == ledger.PlanScheduled && e.Seq == listing:
			listing = e.Seq + 1
			_ = want.state.applyToPlan(e) // what doesn't fit leaves its plan incomplete
		case e.Type == ledger.PlanRemoved:
			_ = want.state.applyToPlan(e) // the event that stored it may be among what was lost
		}
	}
	for _, p := range s.state.Plans {
		if want.Plan(p.Revision.Name) == nil || !p.complete() {
			changes = append(changes, event.PlanRemoved(actor, p.Revision.Name))
		}
	}
	for _, p := range want.state.Plans {
		r := p.Revision.Revision
		switch kept := s.Plan(r.Name); {
		case kept != nil && kept.complete() && kept.Revision.Number == r.Number && kept.Revision.Same(r):
		case !p.complete() || !whole(r.Blobs()):
			lost = append(lost, r.Name)
		default:
			schedules := make([]ledger.Schedule, len(p.Schedules))
			for i, sc := range p.Schedules {
				schedules[i] = sc.Schedule
			}
			changes = append(changes, applied(actor, r, schedules)...)
		}
	}
	return changes, lost
}

// complete is false only where damage has cut the list of a revision's schedules short.
func (p *Plan) complete() bool { return len(p.Schedules) == p.Revision.Schedules }
