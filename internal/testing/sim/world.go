// Package sim runs a whole installation on one thread, in simulated time, from
// a seed. It injects faults and checks the invariants as it goes; then it heals
// everything, and demands that every run finishes.
//
// The orchestrator's core, with its engine, and the ledger's store are the production
// code. The streams, the work queue, the network, the executors and the people are models.
//
//	go test ./internal/testing/sim -seeds 10000 -v   # many seeds, and what happened in them
//	go test ./internal/testing/sim -seed 17 -v       # one seed, with its trace
//	internal/testing/sim/mutate                      # break the production code, and see this notice
package sim

import (
	"crypto/ed25519"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"sort"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/testing/viewtest"
)

// lease is short, so that a seed sees many of them run out.
const lease = 4 * time.Second

var (
	sealKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	// roleNames are those of randplan.
	roleNames = []string{"red", "blue"}
)

// Result is what happened under one seed.
type Result struct {
	Steps   int
	Elapsed time.Duration
	Tally   Tally
}

// theme is what a seed's people do. One that had much of everything would be slow, and have few things meet.
type theme int

const (
	attended  theme = iota // they submit plans, answer and give orders
	mixed                  // the plans also sleep, wait for signals and take keys, under budgets
	keyed                  // as mixed, with more and smaller plans, that queue for keys
	triggered              // as mixed, with most runs started by schedules and webhooks
)

// world is everything under one seed. All that happens in it is an event on its
// agenda, and every choice is drawn from its one source of randomness.
type world struct {
	polls viewtest.Polls
	Result
	epoch   time.Time
	zone    string // of zones
	rand    *rand.Rand
	trace   io.Writer
	err     error
	agenda  []*event
	running *coroutine
	parked  []*coroutine

	// armed is the faults that may strike. Each seed has only some, because one
	// fault can keep another from ever mattering.
	armed  map[Kind]bool
	healed bool
	// While no beacon arrives, two owners can serve side by side.
	noBeaconsUntil time.Duration
	// bulky seeds have reports so large that a group needs several frames.
	bulky bool
	// reserving seeds spend only what has been reserved, so that no limit may be passed.
	reserving bool
	theme     theme
	// killers says, of each task that has begun, whether it kills every executor that runs it.
	killers map[wire.TaskID]bool

	journal, history, summaries *stream
	blobs                       Blobs
	queue                       *queue
	orchestrators               []*orchestrator
	executors                   []*executor
	people                      *people
	witness                     *witness
	names                       int
}

// Run simulates one seed, and returns the first breach of an invariant. If trace
// is not nil, it gets a line for each fault, frame and event.
func Run(seed uint64, trace io.Writer) (result Result, err error) {
	w := &world{rand: rand.New(rand.NewPCG(seed, 0)), trace: trace, blobs: Blobs{}, Result: Result{Tally: Tally{}}}
	defer func() {
		if p := recover(); p != nil {
			w.require(false, "panic: %v\n%s", p, debug.Stack())
		}
		w.stopCoroutines(func(*process) bool { return true })
		result, err = w.Result, w.err
	}()
	w.populate()
	w.injectFaults()
	if w.err == nil {
		w.heal()
	}
	return w.Result, w.err
}

func (w *world) populate() {
	w.witness, w.killers = newWitness(w), map[wire.TaskID]bool{}
	w.journal, w.history, w.summaries = &stream{stored: w.witness.frame}, new(stream), new(stream)
	w.queue = &queue{process: w.newProcess("queue")}
	w.bulky, w.reserving = w.oneIn(12), !w.oneIn(3)
	if !w.bulky {
		w.theme = pick(w, attended, attended, mixed, mixed, keyed, triggered)
	}
	w.zone = pick(w, "", "Asia/Kathmandu")
	// The first of April 2030 is a Monday.
	w.epoch = time.Date(2030, time.April, 1, 0, 0, 0, 0, zones[w.zone]).UTC().Add(-faultTime/4 - w.upTo(faultTime*3/4))
	for range pick(w, 1, 2, 2, 3) {
		w.orchestrators = append(w.orchestrators, w.startOrchestrator())
	}
	for i := range pick(w, 2, 3, 4) {
		w.executors = append(w.executors, w.startExecutor(fmt.Sprint("x", i), roleNames[i%2]))
	}
	w.people = w.startPeople()
}

func (w *world) now() time.Time { return w.epoch.Add(w.Elapsed) }

// name returns one that has not been used.
func (w *world) name(prefix string) string {
	w.names++
	return fmt.Sprint(prefix, w.names)
}

func (w *world) oneIn(n int) bool { return w.rand.IntN(n) == 0 }

func (w *world) upTo(d time.Duration) time.Duration { return time.Duration(w.rand.Int64N(int64(d))) }

func pick[T any](w *world, choices ...T) T { return choices[w.rand.IntN(len(choices))] }

func (w *world) log(format string, args ...any) {
	if w.trace != nil {
		fmt.Fprintf(w.trace, "%10.6f %s\n", w.Elapsed.Seconds(), fmt.Sprintf(format, args...))
	}
}

// require records a breach, which ends the simulation after the present step.
func (w *world) require(holds bool, format string, args ...any) bool {
	if !holds && w.err == nil {
		w.err = fmt.Errorf("at %.6fs, step %d: %s", w.Elapsed.Seconds(), w.Steps, fmt.Sprintf(format, args...))
	}
	return holds
}

// event is something that a process will do, or the world itself if that is nil.
type event struct {
	at      time.Duration
	process *process
	do      func()
}

// schedule keeps the agenda in order of time, and of scheduling among events at one time.
func (w *world) schedule(p *process, d time.Duration, do func()) {
	at := w.Elapsed + max(d, 0)
	i := sort.Search(len(w.agenda), func(i int) bool { return w.agenda[i].at > at })
	w.agenda = slices.Insert(w.agenda, i, &event{at, p, do})
}

// runFor takes steps until d has passed or an invariant is broken.
func (w *world) runFor(d time.Duration) {
	end := w.Elapsed + d
	for w.err == nil && len(w.agenda) > 0 && w.agenda[0].at <= end {
		e := w.agenda[0]
		w.agenda = w.agenda[1:]
		switch p := e.process; {
		case p != nil && p.dead:
		case p != nil && e.at < p.frozenUntil:
			// What piled up during a freeze comes in any order: a timer may beat the heartbeats.
			w.schedule(p, p.frozenUntil-w.Elapsed+w.upTo(time.Millisecond), e.do)
		default:
			// No two steps share a microsecond, so the times of events say which input came first.
			w.Elapsed = max(e.at, w.Elapsed+time.Microsecond)
			w.Steps++
			e.do()
		}
	}
	w.Elapsed = max(end, w.Elapsed)
}
