// Package engine holds the rules of a run. It writes nothing, starts no goroutine
// and reads no clock: inputs come in with the time, and what must be stored and
// sent comes out as a Batch. The same inputs always give the same batches. It
// reads only its Blobs.
//
// Memory runs ahead of storage. Whoever drives an Engine must commit a batch
// before it acts on it or shows any answer given since the batch before, and
// must discard the Engine if a commit fails.
//
// Inputs arrive in submit.go, calls.go (executors), orders.go (people) and timers.go. Each
// makes a decision, which emits events. apply.go folds an event into its run, and reconcile.go
// then does all that has become possible, as far as share.go and job.go let it in one batch.
// The other files each hold one subject's rules.
package engine

import (
	"cmp"
	"crypto/ed25519"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

// Blobs holds the values that are too large for an event. A digest always means
// the same bytes, so reading one doesn't make the engine's answers vary.
type Blobs interface {
	// Get fails only if the value is gone for good.
	Get(owner string, v *ledger.Value) ([]byte, error)
	// Hold takes a new value, which must be stored before the next batch is committed.
	Hold(owner string, v *ledger.Value, data []byte)
}

// Config describes an Engine.
type Config struct {
	Lease time.Duration
	// Key seals ledgers.
	Key   ed25519.PrivateKey
	Blobs Blobs
	// Drives picks, by their root, the runs whose tasks are offered and whose timers fire. The
	// others lie dormant. Nil picks all.
	Drives func(run string) bool
	// Locals has the executor of each root run that a living process is doing as a local run.
	Locals map[string]string
	// Share is the work that a tree of runs may do in one batch. Zero is the default, which only tests lower.
	Share int
}

// Batch is what the inputs since the last one led to.
type Batch struct {
	// Entries are to be committed as one group. Only then is the rest acted on.
	Entries []store.Entry
	Offers  []wire.Offer
	// Revoked lists executors that hold an attempt which must stop.
	Revoked []wire.Sender
	// Nudged lists those, and any other whose next pulse has news.
	Nudged []wire.Sender
	// Ended lists the runs that the entries seal.
	Ended []*store.Summary
	// Archive lists those that may leave memory: most of Ended, and the others once their attempts have stopped.
	Archive []*store.Summary
	// SetAside has an error for each run that can't go on.
	SetAside []error
	// Facts has one for each event of a run, but for those that assign or start a task.
	Facts []Fact
	Accounts
}

// Engine is every live run. It is not safe for concurrent use.
type Engine struct {
	cfg       Config
	runs      map[string]*Run
	submitted map[string]*Run          // by the digest of their submit key
	roots     *btree.BTreeG[root]      // oldest first, from the takeover on
	shared    map[string]*sharedValues // by the owner of their blobs
	heirs     map[string]*Run          // by the id of a run that has ended: the one that counts what its attempts report late
	timers    timers
	tallies   tallies
	gates     gates
	scheduler *scheduler.Scheduler
	inbox     Inbox
	listeners *btree.BTreeG[listener]
	keys      keys
	budgets   budgets
	stopping  map[adoptedKey]*stoppingAttempt
	leading   bool      // it has taken over
	latest    time.Time // the creation of the newest run

	deciding  int               // decisions under way: a parent's makes one for its child, to cancel it
	followUps []func()          // to run when the outermost of those is over
	unstarted map[string]func() // by id: starts a child whose child.started has been emitted

	batch   Batch
	entries map[string]int    // each run's place in batch.Entries
	shares  map[string]*share // by root
	line    []*share          // those with postponed work, in the order of their turns
	jobs    []*Job            // that the driver has yet to take
	now     time.Time         // of the latest input
}

// New returns an engine with no runs.
func New(cfg Config) *Engine {
	if cfg.Drives == nil {
		cfg.Drives = func(string) bool { return true }
	}
	return &Engine{
		cfg: cfg, runs: map[string]*Run{}, submitted: map[string]*Run{}, shared: map[string]*sharedValues{}, unstarted: map[string]func(){},
		entries: map[string]int{}, scheduler: scheduler.New(), shares: map[string]*share{}, heirs: map[string]*Run{}, gates: gates{},
		roots: ordered(root.before), tallies: tallies{runs: map[runs.Status]int{}},
		listeners: ordered(listensBefore), keys: newKeys(), stopping: map[adoptedKey]*stoppingAttempt{},
	}
}

// Scheduler has the fleet, and the tasks that wait for it. A caller may read it, sweep it
// and register executors, but must leave it to the engine to say what tasks there are.
func (e *Engine) Scheduler() *scheduler.Scheduler { return e.scheduler }

// decide gives a run an input, and adds all that follows, in any run, to the batch.
func (e *Engine) decide(r *Run, now time.Time, in input) (err error) {
	e.together(now, func() { err = e.decideAlone(r, now, in) })
	return err
}

// together calls f, and then all that was left for later, unless a decision is still under way.
func (e *Engine) together(now time.Time, f func()) {
	e.now = now
	e.deciding++
	f()
	for e.deciding == 1 && len(e.followUps) > 0 {
		next := e.followUps[0]
		e.followUps = e.followUps[1:]
		next()
	}
	e.deciding--
}

// act is decide for an input that is never refused. It returns false if the run
// is set aside, which a batch reports, so most callers have nothing to add.
func (e *Engine) act(r *Run, now time.Time, in func(*decision)) bool {
	return e.decide(r, now, func(d *decision) error { in(d); return nil }) == nil
}

func (e *Engine) decideAlone(r *Run, now time.Time, in input) error {
	d := &decision{Run: r, share: e.shareOf(r), now: now.UTC().Truncate(time.Microsecond)}
	err := r.guard(func() error {
		if err := in(d); err != nil {
			return err
		}
		d.reconcile()
		return nil
	})
	if err != nil {
		return err
	}
	if len(d.events) > 0 {
		e.record(d)
	}
	e.track(r, now)
	r.recount()
	if r.status.Ended() && r.parentTask != nil {
		e.afterDecision(func() {
			if t := r.parentTask; t != nil { // unless the parent stopped it, and so knows
				e.act(t.row.run, now, func(d *decision) { d.collect(t, r) })
			}
		})
	}
	return nil
}

// record turns a decision's events into lines of the batch, and seals a run that has ended.
func (e *Engine) record(d *decision) {
	i, ok := e.entries[d.id]
	if !ok {
		i = len(e.batch.Entries)
		e.entries[d.id] = i
		e.batch.Entries = append(e.batch.Entries, store.Entry{Run: d.id, First: d.chain.Seq() + 1})
	}
	entry := &e.batch.Entries[i]
	for _, event := range d.events {
		entry.Lines = append(entry.Lines, d.chain.Append(event))
	}
	if d.status.Ended() {
		entry.Lines = append(entry.Lines, d.chain.Seal(e.cfg.Key))
		e.batch.Ended = append(e.batch.Ended, d.summary())
		if d.lineage == nil {
			e.closeAccount(d.Run)
		}
	}
	e.batch.Facts = append(e.batch.Facts, d.facts...)
}

// track brings the scheduler and the timers up to date with whatever has changed in a run.
func (e *Engine) track(r *Run, now time.Time) {
	e.book(now, r)
	e.retally(r)
	touched := r.touched
	for _, s := range r.revoked {
		e.batch.Revoked = append(e.batch.Revoked, wire.Sender{Role: s.task.role(), Executor: s.Executor})
		r.top().lastRevoked = now
		if !s.Lost {
			e.awaitStop(now, s)
		}
	}
	r.touched, r.revoked = nil, nil
	e.trackHolds(now, r)
	r.changedBelow()
	driven := e.cfg.Drives(r.Root())
	for _, t := range touched {
		e.list(t)
		e.trackListener(now, t)
		switch deferral := t.deferral(); {
		case t.state == queued:
			e.scheduler.Queue(e.queue(t), wire.Assignment{Task: t.id(), Attempt: t.attempts + 1}, t.traits())
		case deferral.forProvider() && driven:
			delay := scheduler.Delay{Until: t.due, Named: deferral.awaits == wire.Reset, Reason: deferral.reason}
			e.scheduler.Defer(e.queue(t), t.id(), t.traits(), delay)
		case t.state == running:
			e.scheduler.Start(e.Queued(t.holder()), wire.Claim{Assignment: wire.Assignment{Task: t.id(), Attempt: t.attempts}, Nonce: t.claim}, t.traits())
		default:
			e.scheduler.Remove(t.id())
		}
	}
	e.scheduler.Hold(r.id, !driven || r.status != runs.Running || r.held)
	for _, t := range touched {
		due := e.trackBudgetWait(now, t)
		switch {
		case !driven, t.state == running && t.executor == r.local && t.executor == e.local(r):
			due = time.Time{}
		case t.state == running:
			due = now.Add(e.cfg.Lease)
		}
		t.timer.run, t.timer.task = r, t
		e.timers.set(&t.timer, due)
	}
	if limit := time.Duration(r.plan.Limits.Timeout); limit > 0 {
		due := r.created.Add(limit)
		r.deadline.run = r
		if r.status.Ended() || !driven {
			due = time.Time{}
		}
		e.timers.set(&r.deadline, due)
	}
}

// Uncommitted reports whether there are events that no batch has taken yet.
func (e *Engine) Uncommitted() bool {
	return len(e.batch.Entries) > 0 || len(e.batch.Spent)+len(e.batch.Reached) > 0
}

// HasWork reports whether Flush may have anything to return or to carry on with, or Jobs has any.
func (e *Engine) HasWork() bool {
	return e.Uncommitted() || e.scheduler.HasOffers() || len(e.batch.Ended) > 0 || len(e.batch.SetAside) > 0 ||
		len(e.batch.Archive) > 0 || len(e.line) > 0 || len(e.jobs) > 0 || len(e.keys.postponed) > 0
}

// Flush returns the batch so far, and starts the next, which may have work at once.
func (e *Engine) Flush() Batch {
	b := e.batch
	b.Offers, b.Archive = e.scheduler.Offers(), append(b.Archive, e.toArchive(b.Ended)...)
	b.Revoked = sortedSet(b.Revoked)
	b.Nudged = sortedSet(append(e.nudges(), b.Revoked...))
	e.batch, e.entries = Batch{}, map[string]int{}
	e.renewShares()
	e.resumeKeys()
	return b
}

func sortedSet(senders []wire.Sender) []wire.Sender {
	slices.SortFunc(senders, func(x, y wire.Sender) int {
		return cmp.Or(cmp.Compare(x.Role, y.Role), cmp.Compare(x.Executor, y.Executor))
	})
	return slices.Compact(senders)
}

func older(a, b *Run) int { return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.id, b.id)) }

// Forget drops a run that has been archived.
func (e *Engine) Forget(id string) {
	if r := e.runs[id]; r != nil {
		delete(e.runs, id)
		delete(e.shared, id)
		e.retally(r)
		e.roots.Delete(r.asRoot())
		e.forgetHeir(r)
		for _, key := range []string{r.key, r.trigger.DeliveryKey()} {
			if e.submitted[key] == r {
				delete(e.submitted, key)
			}
		}
	}
}
