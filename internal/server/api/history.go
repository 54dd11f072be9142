package api

import (
	"slices"
	"strings"

	"example.com/rostrum/ledger"
)

// historyPage is the most events in one answer.
const historyPage = 200

// history answers with the latest events that match, oldest first, less the
// plans, logs and checkpoints in them. It is for reading; the ledger is for proof.
func (a *api) history(r request, run string) error {
	before, err := query(r, "before", 0, "an event's seq", parseSeq)
	if err != nil {
		return err
	}
	lines, _, err := r.svc.Lines(r.Context(), run, 0)
	if err != nil {
		return err
	}
	total, q := len(lines), r.URL.Query()
	if before > 0 {
		lines = lines[:min(before-1, uint64(total))]
	}
	filter := ledger.Filter{Types: strings.Split(q.Get("type"), ",")}
	if step := q.Get("step"); step != "" {
		filter.Steps = []string{step}
	}
	if actor := q.Get("actor"); actor != "" {
		filter.Actors = []string{actor}
	}
	pick := filter.Picker()
	events, earlier := []*ledger.Event{}, false
	for _, line := range slices.Backward(lines) {
		e, err := pick(line)
		if err != nil {
			return err
		}
		if e == nil {
			continue
		}
		earlier = len(events) == historyPage
		if earlier {
			break
		}
		e.Data.Plan, e.Data.Log, e.Data.Checkpoint = nil, nil, nil
		events = append(events, e)
	}
	slices.Reverse(events)
	return r.respond(map[string]any{"events": events, "earlier": earlier, "total": total}, nil)
}
