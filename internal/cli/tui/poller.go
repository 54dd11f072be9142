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

// poller takes snapshots of a run. It adds to the run's status what only its events tell.
type poller struct {
	run     string
	changed chan struct{}

	mu       sync.Mutex
	stored   *ledger.Value      // the plan, until it has been read
	position map[string]int     // in dependency order, by step
	failures map[string]failure // by step
}

// failure is why a step's latest attempt failed, and when its own work is tried again, if it is.
type failure struct {
	reason  string
	retryAt time.Time
}

// see must be given each of the run's events, in order.
func (p *poller) see(e *ledger.Event) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch e.Type {
	case ledger.RunSubmitted:
		p.stored = e.Data.Plan
	case ledger.AttemptFailed, ledger.AttemptLost:
		p.failures[e.Step] = failure{reason: oneLine(e.Data.Error + e.Data.Reason)}
	case ledger.RetryScheduled:
		if e.Review == "" && !e.Consult {
			p.failures[e.Step] = failure{p.failures[e.Step].reason, e.Data.Due}
		}
	case ledger.StepSucceeded:
		delete(p.failures, e.Step)
	}
	select {
	case p.changed <- struct{}{}:
	default:
	}
}

// poll sends snapshots until ctx ends. It rests ten times as long as one takes,
// so a large run is drawn less often and is not slowed by being watched.
func (p *poller) poll(ctx context.Context, c *client.Client, snapshots chan<- *snapshot) {
	const soonest, latest = 100 * time.Millisecond, 5 * time.Second
	for rest := soonest; sleep.For(ctx, rest); {
		p.readPlan(ctx, c)
		began := time.Now()
		run, err := c.Run(ctx, p.run)
		if err != nil {
			rest = time.Second // whoever follows the events reports it
			continue
		}
		questions, err := c.Questions(ctx, p.run)
		if err != nil {
			rest = time.Second
			continue
		}
		next := p.snapshot(run, questions)
		rest = min(max(soonest, 10*time.Since(began)), latest)
		select {
		case snapshots <- next:
		case <-ctx.Done():
		}
		select {
		case <-p.changed:
		case <-time.After(time.Second): // no event tells of a child's question, or of what a handler is doing
		case <-ctx.Done():
		}
	}
}

// readPlan fetches a plan that is stored as a blob. Until it succeeds, the steps keep the author's order.
func (p *poller) readPlan(ctx context.Context, c *client.Client) {
	p.mu.Lock()
	stored := p.stored
	p.mu.Unlock()
	if stored == nil || !stored.IsBlob() {
		return
	}
	if data, err := c.Blob(ctx, p.run, stored.SHA256); err == nil {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.stored = &ledger.Value{JSON: data}
	}
}

func (p *poller) snapshot(run *runs.Run, questions []runs.Question) *snapshot {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.stored != nil && !p.stored.IsBlob() {
		if loaded, err := plan.Load(p.stored.JSON); err == nil {
			p.position = dependencyOrder(loaded)
		}
		p.stored = nil
	}
	return newSnapshot(run, questions, p.position, p.failures)
}

// dependencyOrder numbers the steps in the author's order, except that each comes after its needs.
func dependencyOrder(p *plan.Plan) map[string]int {
	position := make(map[string]int, len(p.Steps))
	var visit func(int)
	visit = func(i int) {
		if _, placed := position[p.Steps[i].ID]; placed {
			return
		}
		for _, need := range p.Graph().Needs(i) {
			visit(need)
		}
		position[p.Steps[i].ID] = len(position)
	}
	for i := range p.Steps {
		visit(i)
	}
	return position
}
