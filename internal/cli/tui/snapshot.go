package tui

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// urgency decides which rows get the room, when not all of them fit.
type urgency int

const (
	asking urgency = iota
	failed
	stuck
	active
	next
	later
	done
)

// row is a step, or an item that stands out from its fan-out.
type row struct {
	*runs.Step
	urgency  urgency
	position int // among the rows
	item     bool
	items    statusCounts
	spent    ledger.Usage // with its items
	question string       // what it asks of a person
	failure  failure
	unserved string // for a fan-out, the wait of the items that are stuck
}

// snapshot is a run at one moment. All the work that grows with the run is done
// in making it, so that a frame costs only as much as it shows.
type snapshot struct {
	run       *runs.Run
	questions []runs.Question
	// signals are the commands that send those which it waits for.
	signals []string
	// rows are the most urgent first.
	rows []*row
	// steps counts the steps, with a fan-out's items in place of the fan-out. listed counts the rows.
	steps, listed      statusCounts
	idWidth, roleWidth int
}

func newSnapshot(run *runs.Run, questions []runs.Question, position map[string]int, failures map[string]failure) *snapshot {
	s := &snapshot{run: run, questions: questions, signals: show.SignalHints(run), steps: statusCounts{}, listed: statusCounts{}}
	asked := map[string]string{} // by step, or by child run
	for _, q := range slices.Backward(questions) {
		if q.Run == run.ID {
			asked[q.Step] = q.Text
		} else {
			asked["/"+q.Run] = q.Text
		}
	}
	const mostItems = 5 // of one fan-out and one urgency
	var step *row
	var shown [done + 1]int
	for i := range run.Steps {
		r := &row{Step: &run.Steps[i], question: asked[run.Steps[i].ID], failure: failures[run.Steps[i].ID]}
		if n := len(r.Children); n > 0 {
			r.question = cmp.Or(r.question, asked["/"+r.Children[n-1]])
		}
		r.urgency, r.spent = r.rank(), r.Usage
		s.steps[r.Status]++
		s.idWidth, s.roleWidth = max(s.idWidth, len(r.ID)), max(s.roleWidth, len(r.Role))
		if step == nil || !strings.HasPrefix(r.ID, step.ID+"[") {
			step, r.position, shown = r, position[r.ID], [done + 1]int{}
			s.rows = append(s.rows, r)
			continue
		}
		if step.items == nil {
			step.items = statusCounts{}
			s.steps[step.Status]--
		}
		step.items[r.Status]++
		step.spent = step.spent.Plus(r.Usage)
		s.idWidth = max(s.idWidth, len(itemIndent+r.ID))
		r.item, r.position = true, step.position
		if r.standsOut() && shown[r.urgency] < mostItems {
			shown[r.urgency]++
			s.rows = append(s.rows, r)
			step.urgency = min(step.urgency, r.urgency)
		} else if r.urgency == stuck { // the other items wait for the same thing, so the step's row speaks for all
			step.urgency, step.unserved = min(step.urgency, stuck), r.WaitingFor
		}
	}
	slices.SortStableFunc(s.rows, func(a, b *row) int { return a.position - b.position })
	for i, r := range s.rows {
		r.position = i
		s.listed[r.Status]++
	}
	slices.SortFunc(s.rows, func(a, b *row) int {
		if a.urgency == done && b.urgency == done {
			return b.position - a.position // the end of the plan says more than its start
		}
		return cmp.Or(cmp.Compare(a.urgency, b.urgency), a.position-b.position)
	})
	return s
}

func (s *snapshot) unlistedQuestions() int {
	if len(s.questions) < questionPage {
		return 0
	}
	return max(0, s.run.OpenQuestions-len(s.questions))
}

func (r *row) rank() urgency {
	switch {
	case r.Status == runs.Failed:
		return failed
	case r.Status == runs.Succeeded, r.Status == runs.Skipped:
		return done
	case r.Status.Ended():
		return later
	case r.Wait.Kind == runs.WaitItems: // whose own rows say what holds them up
		return active
	case r.question != "", r.Wait.Kind == runs.WaitPerson:
		return asking
	case r.Wait.Kind == runs.WaitUnserved, r.Wait.Kind == runs.WaitProvider, r.Wait.Kind == runs.WaitBudget, r.Wait.Kind == runs.WaitSignal:
		return stuck
	case r.Status == runs.Queued, r.Wait.Kind == runs.WaitKey:
		return next
	case r.Status == runs.Pending:
		return later
	}
	return active
}

// standsOut reports whether an item deserves a row. One that is over in a moment would only flicker.
func (r *row) standsOut() bool {
	return r.urgency < stuck || r.urgency == active && time.Since(r.Started) > 3*time.Second
}

// pick returns at most n rows, in dependency order.
func (s *snapshot) pick(n int) []*row {
	from := func(u urgency) int {
		i, _ := slices.BinarySearchFunc(s.rows, u, func(r *row, u urgency) int { return cmp.Compare(r.urgency, u) })
		return i
	}
	// Running steps keep a third of the room, so that many failures can't hide them.
	needAttention, working := from(active), from(next)-from(active)
	first := min(needAttention, n-min(working, n/3))
	picked := slices.Concat(s.rows[:first], s.rows[needAttention:min(len(s.rows), needAttention+n-first)])
	slices.SortFunc(picked, func(a, b *row) int { return a.position - b.position })
	return picked
}

// statusCounts counts steps by status.
type statusCounts map[runs.Status]int

var statuses = []runs.Status{
	runs.Failed, runs.Running, runs.Reviewing, runs.Waiting, runs.Queued, runs.Pending,
	runs.Blocked, runs.Cancelled, runs.Skipped, runs.Succeeded,
}

func (t statusCounts) progress() (ended, all int) {
	for status, n := range t {
		all += n
		if status.Ended() {
			ended += n
		}
	}
	return ended, all
}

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
	trySend(p.changed, struct{}{})
}

// poll sends snapshots until ctx ends. It rests ten times as long as one takes,
// so a large run is drawn less often and is not slowed by being watched.
func (p *poller) poll(ctx context.Context, c *client.Client, snapshots chan<- *snapshot) {
	const soonest, latest = 100 * time.Millisecond, 5 * time.Second
	rows := client.Poller{Run: p.run}
	for rest := soonest; sleep.For(ctx, rest); {
		p.readPlan(ctx, c)
		began := time.Now()
		run, err := rows.Poll(ctx, c)
		var questions []runs.Question
		if err == nil {
			questions, err = firstQuestions(ctx, c, run)
		}
		if err != nil {
			rest = time.Second // whoever follows the events reports it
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

const questionPage = 100

// firstQuestions returns a page of a run's open questions. The others follow as those are settled.
func firstQuestions(ctx context.Context, c *client.Client, run *runs.Run) ([]runs.Question, error) {
	if run.OpenQuestions == 0 {
		return nil, nil
	}
	return c.ListQuestions(ctx, client.QuestionOptions{Run: run.ID, Limit: questionPage})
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
