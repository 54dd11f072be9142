package tui

import (
	"context"
	"sync"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// story keeps what the ledger tells of a run and its status doesn't.
type story struct {
	run     string
	changed chan struct{}

	mu       sync.Mutex
	stored   *ledger.Value     // the plan, until it has been read
	place    map[string]int    // in dependency order, by step
	setbacks map[string]string // why the latest attempt failed, by step
}

// See must be given each of the run's events, in order.
func (v *View) See(e *ledger.Event) {
	s := &v.story
	s.mu.Lock()
	defer s.mu.Unlock()
	switch e.Type {
	case ledger.RunSubmitted:
		s.stored = e.Data.Plan
	case ledger.AttemptFailed, ledger.AttemptLost:
		if s.setbacks == nil {
			s.setbacks = map[string]string{}
		}
		s.setbacks[e.Step] = oneLine(e.Data.Error + e.Data.Reason)
	case ledger.StepSucceeded:
		delete(s.setbacks, e.Step)
	}
	select {
	case s.changed <- struct{}{}:
	default:
	}
}

// poll sends snapshots until ctx ends. It rests ten times as long as one takes,
// so a large run is drawn less often and is not slowed by being watched.
func (s *story) poll(ctx context.Context, c *client.Client, snapshots chan<- *snapshot) {
	const soonest, latest = 100 * time.Millisecond, 5 * time.Second
	for rest := soonest; sleep.For(ctx, rest); {
		s.readPlan(ctx, c)
		began := time.Now()
		run, err := c.Run(ctx, s.run)
		if err != nil {
			rest = time.Second // whoever follows the events reports it
			continue
		}
		questions, err := c.Questions(ctx, s.run)
		if err != nil {
			rest = time.Second
			continue
		}
		next := s.snapshot(run, questions)
		rest = min(max(soonest, 10*time.Since(began)), latest)
		select {
		case snapshots <- next:
		case <-ctx.Done():
		}
		select {
		case <-s.changed:
		case <-time.After(time.Second): // no event tells of a child's question, or of what a handler is doing
		case <-ctx.Done():
		}
	}
}

// readPlan leaves the steps in the plan's order if it fails.
func (s *story) readPlan(ctx context.Context, c *client.Client) {
	s.mu.Lock()
	stored := s.stored
	s.mu.Unlock()
	if stored == nil || !stored.IsBlob() {
		return
	}
	if data, err := c.Blob(ctx, s.run, stored.SHA256); err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.stored = &ledger.Value{JSON: data}
	}
}

func (s *story) snapshot(run *runs.Run, questions []runs.Question) *snapshot {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stored != nil && !s.stored.IsBlob() {
		if p, err := plan.Load(s.stored.JSON); err == nil {
			s.place = dependencyOrder(p)
		}
		s.stored = nil
	}
	return newSnapshot(run, questions, s.place, s.setbacks)
}

// dependencyOrder keeps the author's order, but for moving what a step needs ahead of it.
func dependencyOrder(p *plan.Plan) map[string]int {
	place := make(map[string]int, len(p.Steps))
	var visit func(int)
	visit = func(i int) {
		if _, placed := place[p.Steps[i].ID]; placed {
			return
		}
		for _, need := range p.Graph().Needs(i) {
			visit(need)
		}
		place[p.Steps[i].ID] = len(place)
	}
	for i := range p.Steps {
		visit(i)
	}
	return place
}
