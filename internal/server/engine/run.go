package engine

import (
	"container/list"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/dag"
	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

// Run is the state of one run, folded from its own events by apply. What changes
// without an event, such as the end of a backoff, a replay and a reconcile work out again.
type Run struct {
	id     string
	engine *Engine // nil for a run that was replayed only to be read
	blobs  Blobs
	shared *sharedValues
	chain  ledger.Chain

	plan         *plan.Plan
	inputs       *ledger.Value
	parsedInputs cost.Once[*plan.Value]
	key, request string // digests: of the submit key, and of the plan with its inputs
	local        string // the executor that shares a process with this run, if any

	title    string
	labels   map[string]string // its root's, and never changed
	priority int               // likewise
	trigger  *ledger.Trigger

	status         runs.Status
	reason, err    string     // why it is paused, and why it failed
	cause          runs.Cause // of the pause
	created, ended time.Time
	output         *ledger.Value
	usage          ledger.Usage
	byAgent        bool // true of any of its rows
	limits         runs.Limits
	nextCall       ledger.Amount // the least that it needs, if it paused at a call that didn't fit
	restored       bool          // from a backup, or started by a plan step of a run that was

	steps       []row
	frontier    *dag.Frontier
	rows        int  // steps and items
	unended     int  // steps
	firstFailed *row // the first step that failed, or that has lost too many items to succeed

	family
	outstanding
	spending
	workspace
	earlierRun
	shown

	asked     int
	questions map[int]*question // the open ones, by number

	signals *signals // nil until one is sent
	hold    *hold    // nil unless it has asked for a key

	agenda   list.List // of the tasks that are onAgenda
	parked   list.List // of those that wait for a time, a signal, a key or a budget
	parkedBy byState
	// These hold the tasks that wait for room under limits.parallel, or for a resume.
	continuing, fresh list.List
	active, running   int // tasks. An active one is queued or running

	stops           []*stop
	cancelRequested bool

	postponed time.Time // when it last left work to a later batch, or zero once it has had its turn
	held      bool      // it is refusing claims, so until that turn it makes no offers
	jobs      jobs      // for its output
	misfit    error     // of its output, against the schema of its parent's step

	// What the engine has yet to act on.
	touched      []*task
	touchedHolds []*hold
	revoked      []*superseded
	deadline     timer

	tallied      tally          // as the census last heard
	mayTakeKeys  bool           // as the keys last heard
	awaitedStops int            // for which it is not archived
	unarchived   *store.Summary // if it has ended meanwhile

	// broken is why the run was set aside. Its state can't be trusted any more.
	broken error
}

type stage uint8

const (
	unready   stage = iota // its needs, or its turn among the items, are still to come
	ready                  // on the agenda, to be blocked, skipped, expanded or begun
	working                // its own task is under way
	expanded               // its items are under way
	reviewing              // it has an output, which is being judged
	ended
)

// row is a step, or one item of a step: a line of `orchestrator status`.
type row struct {
	run    *Run
	def    *plan.Step
	id     string
	step   int  // position in the plan
	item   int  // from 1, or 0 for the step itself
	parent *row // of an item

	stage          stage
	status         runs.Status // once ended
	err            string
	started, ended time.Time
	usage          ledger.Usage
	byAgent        bool // an agent had a hand in its work, itself or in a child run

	work        task
	listening   *listening // its latest wait for a signal
	hold        *hold      // nil unless it has asked for a key
	underHolder bool       // of the key that it would ask for. It is not folded from events
	questions   ledger.Budget
	messages    []*ledger.Value // that people have told it
	children    []string        // the runs that it has started
	fan         *fan            // once expanded
	rounds      *reviews.Rounds // from the first output, if the step has reviews
	reviews     []task          // likewise

	heads    []runs.Head // once accepted: its commit, and its children's
	since    string      // the commit that its own work began from
	proposed []runs.Head // with its latest output, and so what a rework starts from
	origin   string      // of its idempotency keys, if that is an earlier run
	// In a retry, a row that succeeds was reused or else redone. A step is redone if any item is.
	reused, redone bool
	logs           Span // of the ledger: it has every log of the row and its items
	// inDoubt says that it may have run since the backup, and no person has yet let it start.
	inDoubt bool

	output       *ledger.Value
	parsedOutput cost.Once[*plan.Value]
	outputDigest cost.Once[string]
}

// tasks returns the row's own task, its reviews', and any that answer their questions.
func (w *row) tasks() []*task {
	tasks := []*task{&w.work}
	for i := range w.reviews {
		tasks = append(tasks, &w.reviews[i])
	}
	for _, t := range tasks {
		if t.consult != nil {
			tasks = append(tasks, t.consult)
		}
	}
	return tasks
}

// unsuccessful reports whether the row ended in a way that its dependents can't build on.
func (w *row) unsuccessful() bool {
	return w.stage == ended && w.status != runs.Succeeded && w.status != runs.Skipped
}

// items returns the rows of a step that has been expanded, and otherwise none.
func (w *row) items() []row {
	if w.fan == nil {
		return nil
	}
	return w.fan.rows
}

// withItems visits a row, and then each of its items.
func (w *row) withItems(visit func(*row)) {
	visit(w)
	for i := range w.items() {
		visit(&w.fan.rows[i])
	}
}

// each visits every step and item, in plan order.
func (r *Run) each(visit func(*row)) {
	for i := range r.steps {
		r.steps[i].withItems(visit)
	}
}

// rowAt returns nil if there is no such row.
func (r *Run) rowAt(step, item int) *row {
	if step < 0 || step >= len(r.steps) {
		return nil
	}
	w := &r.steps[step]
	if item == 0 {
		return w
	}
	if item < 0 || item > len(w.items()) {
		return nil
	}
	return &w.fan.rows[item-1]
}

// row finds a step by its id, or an item by an id such as audit[2].
func (r *Run) row(id string) *row {
	name, suffix, isItem := strings.Cut(id, "[")
	step, ok := r.plan.Index(name)
	if !ok {
		return nil
	}
	item := 0
	if isItem {
		index, _ := strconv.Atoi(strings.TrimSuffix(suffix, "]"))
		item = index + 1
	}
	if w := r.rowAt(step, item); w != nil && w.id == id {
		return w
	}
	return nil
}

// task returns nil if there is no such task.
func (r *Run) task(id wire.TaskID) *task {
	if id.Consult {
		id.Consult = false
		if asker := r.task(id); asker != nil {
			return asker.consult
		}
		return nil
	}
	w := r.rowAt(id.Step, id.Item)
	switch {
	case w == nil:
		return nil
	case id.Review == 0:
		return &w.work
	case id.Review < 0 || id.Review > len(w.reviews):
		return nil
	}
	return &w.reviews[id.Review-1]
}

func (w *row) init(r *Run, def *plan.Step, id string, step int) {
	*w = row{run: r, def: def, id: id, step: step, questions: ledger.Budget{Allowed: def.Questions.Max}}
	w.work = newTask(w, 0, def.Retries)
}

// makeReady puts a row on the agenda once nothing holds it back, unless it has been cancelled.
func (w *row) makeReady() {
	if w.stage == unready {
		w.stage = ready
		w.work.setState(onAgenda)
	}
}
