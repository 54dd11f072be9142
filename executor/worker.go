package executor

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/telemetry/probe"
)

// resendDelay is the wait before a call to the orchestrator is sent again.
const resendDelay = 100 * time.Millisecond

// worker serves one role. An attempt passes through its loops in turn: pulled,
// claimed, run, reported. Claims and reports go in batches of whatever gathered
// while the call before was in flight. A report also claims the next task for
// its slot, so quick tasks cost one commit each and skip the queue.
type worker struct {
	ex   *Executor
	role *role
	conn *natsbus.Worker
	log  *slog.Logger

	// life outlasts Run's context by the drain.
	life       context.Context
	registered chan struct{}
	toClaim    chan *attempt
	toReport   chan *attempt
	large      sync.Mutex     // held while a large report is sent alone, which bounds the orchestrator's memory
	unfinished sync.WaitGroup // attempts that hold a slot, or are next for one
	handling   sync.WaitGroup // attempts whose handler may be running

	mu         sync.Mutex
	attempts   map[string]*attempt // by nonce
	interval   time.Duration       // between heartbeats
	unanswered bool                // the last heartbeat failed
	refused    bool                // and that was for its credentials
	outdated   bool                // or for the version of its reply
	local      bool                // it is a local run's, whose command says when the orchestrator is silent
}

func newWorker(ex *Executor, r *role, conn *natsbus.Worker) *worker {
	return &worker{
		ex: ex, role: r, conn: conn, log: ex.cfg.Logger.With("executor", ex.cfg.Name, "role", r.name),
		registered: make(chan struct{}), attempts: map[string]*attempt{}, interval: resendDelay,
		toClaim: make(chan *attempt, r.Slots), toReport: make(chan *attempt, r.Slots),
	}
}

func (w *worker) run(ctx context.Context) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	w.life = life
	probe.MeterOf(ctx).Serving(w.role.name, w.role.Slots)
	var loops sync.WaitGroup
	loops.Go(w.heartbeatLoop)
	loops.Go(w.claimLoop)
	loops.Go(w.reportLoop)
	w.pullLoop(ctx)
	w.drain()
	end()
	loops.Wait()
	w.unregister()
}

// pullLoop draws no more assignments than there are free slots, so a busy
// executor never sits on work that an idle one could do.
func (w *worker) pullLoop(ctx context.Context) {
	select {
	case <-w.registered:
	case <-ctx.Done():
	}
	var warn sync.Once
	for n := w.ex.slots.await(ctx, w.role); n > 0; n = w.ex.slots.await(ctx, w.role) {
		if err := w.conn.Pull(ctx, n, func(d natsbus.Delivery) { w.accept(ctx, d) }); err != nil {
			if errors.Is(err, pack.ErrNewer) {
				warn.Do(func() { w.log.Error("an assignment was left for another executor", "error", err) })
			}
			w.log.Debug("pull failed", "error", err)
			sleep.For(ctx, resendDelay)
		}
	}
}

func (w *worker) accept(ctx context.Context, d natsbus.Delivery) {
	if ctx.Err() != nil || !w.ex.slots.take(w.role) {
		d.Return() // since the pull began, another role has filled the slot, or the executor has stopped taking tasks
		return
	}
	w.mu.Lock()
	a := w.newAttempt(d.Assignment)
	w.mu.Unlock()
	a.delivery = &d
	w.toClaim <- a
}

// claimNamed claims a task that a pulse names, if take gives it a slot.
// Otherwise a later pulse names that task again. The caller holds w.mu.
func (w *worker) claimNamed(on wire.Assignment, take func(*role) bool) {
	if !w.ex.takesNothing() && take(w.role) {
		w.toClaim <- w.newAttempt(on) // which has room for one for each slot
	}
}

// newAttempt makes a claim that is yet to be granted. The caller holds w.mu.
func (w *worker) newAttempt(on wire.Assignment) *attempt {
	a := &attempt{worker: w, claim: wire.Claim{Assignment: on, Nonce: rand.Text()[:16]}}
	a.ctx, a.stop = context.WithCancelCause(context.WithoutCancel(w.life))
	w.attempts[a.claim.Nonce] = a
	w.unfinished.Add(1)
	w.handling.Add(1)
	return a
}

func (w *worker) claimLoop() {
	var batch []*attempt
	for w.fillBatch(&batch, w.toClaim) {
		claims := make([]wire.Claim, len(batch))
		for i, a := range batch {
			claims[i] = a.claim
		}
		reply, err := w.conn.Claim(w.life, wire.ClaimBatch{Claims: claims})
		if err != nil {
			w.log.Debug("claim failed", "error", err)
			sleep.For(w.life, resendDelay)
			continue
		}
		answered := batch[:len(reply.Grants)]
		for i, a := range answered {
			switch {
			case a.delivery == nil:
			case reply.Grants[i].Closed:
				w.ex.slots.setClosed(w.role, true)
				a.delivery.Return()
			default:
				a.delivery.Done() // from a grant on, the ledger holds the obligation
			}
		}
		w.begin(answered, reply.Grants)
		batch = batch[len(answered):]
	}
	for _, a := range batch {
		if a.delivery != nil {
			a.delivery.Return()
		}
	}
	w.begin(batch, make([]wire.Grant, len(batch)))
}

// fillBatch adds to batch all that is waiting, and blocks only while batch is
// empty. It returns false once the worker's life is over.
func (w *worker) fillBatch(batch *[]*attempt, from <-chan *attempt) bool {
	if len(*batch) == 0 {
		select {
		case a := <-from:
			*batch = []*attempt{a}
		case <-w.life.Done():
		}
	}
	for len(from) > 0 {
		*batch = append(*batch, <-from)
	}
	return w.life.Err() == nil
}

// begin acts on the answers to claims.
func (w *worker) begin(claimed []*attempt, grants []wire.Grant) {
	var refused []*attempt
	w.mu.Lock()
	for i, a := range claimed {
		g := grants[i]
		if g.Task == nil {
			a.passTo = w.ex.role(g.PassTo)
			refused = append(refused, a)
			continue
		}
		a.claim.Assignment, a.granted = wire.Assignment{Task: g.ID, Attempt: g.Task.Attempt}, true
		go func() {
			defer w.handling.Done()
			switch {
			case !w.observe(a, g) && !a.owes() && !g.ReportStop:
				w.finish(a)
			case needsChecking(g.Task, a.report):
				w.reportAlone(a)
			default:
				w.toReport <- a
			}
		}()
	}
	w.mu.Unlock()
	w.handling.Add(-len(refused))
	w.finish(refused...)
}

// finish forgets attempts that need nothing more, and frees the slots that they have not passed on.
func (w *worker) finish(attempts ...*attempt) {
	w.mu.Lock()
	freed := 0
	for _, a := range attempts {
		a.stop(nil)
		delete(w.attempts, a.claim.Nonce)
		if a.passTo != nil {
			w.ex.slots.pass(w.role, a.passTo)
		} else if a.next == nil {
			freed++
		}
	}
	w.mu.Unlock()
	w.ex.slots.release(w.role, freed)
	if freed > 0 && w.ex.slots.emptied(w.role) {
		for _, other := range w.ex.workers {
			other.conn.Nudge() // for the task that is to run alone
		}
	}
	w.unfinished.Add(-len(attempts))
}
