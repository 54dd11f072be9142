//go:build chaos

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const (
	submitters = 10
	// Two people race for every question, with different answers.
	people = 2
	// callWait is how long a client stays with an orchestrator that may be frozen.
	callWait = 4 * time.Second
)

// submission is what a client was told about one key.
type submission struct {
	key, plan string
	cancelled bool
	// watched are the events that it was shown, as they came.
	watched []*ledger.Event
}

// load is the clients, and their record of what was acknowledged.
type load struct {
	*cluster
	ctx        context.Context
	stop       context.CancelFunc
	enough     atomic.Bool
	submitting atomic.Int32
	running    sync.WaitGroup
	repeats    atomic.Int64
	pruned     atomic.Int64

	mu   sync.Mutex
	runs map[string]*submission
	// sent has the question of each reply, and taken the acknowledged reply to each question.
	sent, taken map[string]string
}

func startLoad(c *cluster, seed uint64) *load {
	l := &load{cluster: c, runs: map[string]*submission{}, sent: map[string]string{}, taken: map[string]string{}}
	l.ctx, l.stop = context.WithCancel(c.t.Context())
	c.t.Cleanup(l.running.Wait)
	l.submitting.Store(submitters + 1)
	l.running.Go(l.pruneSome)
	for i := range submitters {
		l.running.Go(func() {
			defer l.submitting.Add(-1)
			rng := rand.New(rand.NewPCG(seed, uint64(i)+1))
			for n := 0; !l.enough.Load() && l.ctx.Err() == nil; n++ {
				l.followToEnd(&submission{key: fmt.Sprintf("client%d-%d", i, n), plan: planNames[rng.IntN(len(planNames))]})
			}
		})
	}
	for i := range people {
		l.running.Go(func() { l.answerAll(i) })
	}
	return l
}

// finish waits for the runs under way, and says what holds up any that are stuck.
func (l *load) finish() {
	l.enough.Store(true)
	for deadline := time.Now().Add(rig.Timeout); l.submitting.Load() > 0 && time.Now().Before(deadline); {
		l.checkAlive()
		sleep.For(l.ctx, 20*time.Millisecond)
	}
	stuck := l.submitting.Load()
	l.stop()
	l.running.Wait()
	if stuck == 0 {
		return
	}
	for id, s := range l.runs {
		if len(s.watched) == 0 || s.watched[len(s.watched)-1].Type != ledger.RunSealed {
			ctx, cancel := context.WithTimeout(l.t.Context(), callWait)
			run, err := l.apis[0].Run(ctx, id)
			cancel()
			l.t.Logf("run %s: %+v, %v", id, run, err)
		}
	}
	l.t.Fatalf("%d clients are still waiting, %s after the last fault was mended", stuck, rig.Timeout)
}

// callUntilAnswered repeats a call, through either orchestrator, until it is acknowledged
// or refused. Only 503 and no answer at all are reasons to repeat it.
func (l *load) callUntilAnswered(call func(context.Context, *client.Client) error) error {
	for {
		ctx, cancel := context.WithTimeout(l.ctx, callWait)
		err := call(ctx, l.apis[rand.IntN(len(l.apis))])
		cancel()
		if status := statusOf(err); err == nil || status != 0 && status != http.StatusServiceUnavailable {
			return err
		}
		if !sleep.For(l.ctx, 100*time.Millisecond) {
			return l.ctx.Err()
		}
	}
}

func statusOf(err error) int {
	if refusal, ok := errors.AsType[*client.Error](err); ok {
		return refusal.Status
	}
	return 0
}

// ok fails the test if a call was refused.
func (l *load) ok(what string, err error) bool {
	if err != nil && l.ctx.Err() == nil {
		l.t.Errorf("%s: status %d: %v", what, statusOf(err), err)
	}
	return err == nil
}

func (l *load) submit(s *submission) (id string, ok bool) {
	tries := 0
	err := l.callUntilAnswered(func(ctx context.Context, api *client.Client) error {
		tries++
		run, err := api.Submit(ctx, client.Submission{Plan: planOf(s.plan, plans[s.plan]), Key: s.key})
		if err == nil {
			id = run.ID
		}
		return err
	})
	l.repeats.Add(int64(tries - 1))
	return id, l.ok("submit "+s.key, err)
}

func (l *load) followToEnd(s *submission) {
	id, ok := l.submit(s)
	if !ok {
		l.enough.Store(true)
		return
	}
	l.mu.Lock()
	if other := l.runs[id]; other != nil {
		l.t.Errorf("keys %s and %s both got run %s", other.key, s.key, id)
	}
	l.runs[id] = s
	l.mu.Unlock()

	if s.plan == cancelledPlan {
		l.watch(id, s, func(e *ledger.Event) bool { return e.Type == ledger.StepSucceeded })
		l.cancel(id, s)
	}
	l.watch(id, s, func(*ledger.Event) bool { return false })
	// By now the run may have left memory, and the owner may be another.
	if again, ok := l.submit(s); ok && again != id {
		l.t.Errorf("key %s got run %s, and then %s", s.key, id, again)
	}
}

// watch follows a run from where it left off, until an event is the one, or the run ends.
func (l *load) watch(id string, s *submission, isTheOne func(*ledger.Event) bool) {
	l.ok("watch "+id, l.callUntilAnswered(func(ctx context.Context, api *client.Client) error {
		for e, err := range api.Events(ctx, id, uint64(len(s.watched))) {
			if err != nil {
				return err
			}
			s.watched = append(s.watched, e)
			if isTheOne(e) {
				break
			}
		}
		return nil
	}))
}

func (l *load) cancel(id string, s *submission) {
	err := l.callUntilAnswered(func(ctx context.Context, api *client.Client) error {
		_, err := api.Cancel(ctx, id)
		return err
	})
	// A third loss can end the run first.
	s.cancelled = statusOf(err) != http.StatusConflict && l.ok("cancel "+id, err)
}

// pruneSome has records removed among those of the others' runs, which must never be taken for
// damage. The audit lists every run, and so finds any of these that comes back.
func (l *load) pruneSome() {
	defer l.submitting.Add(-1)
	plan := []byte("steps: []\ndescription: " + strings.Repeat("x", ledger.MaxInline))
	for next := time.Now(); !l.enough.Load() && sleep.For(l.ctx, 100*time.Millisecond); {
		if time.Now().Before(next) {
			continue
		}
		var id string
		key := fmt.Sprint("pruned-", l.pruned.Add(1))
		l.ok("submit "+key, l.callUntilAnswered(func(ctx context.Context, api *client.Client) error {
			run, err := api.Submit(ctx, client.Submission{Plan: plan, Key: key})
			if err == nil {
				id = run.ID
			}
			return err
		}))
		err := l.callUntilAnswered(func(ctx context.Context, api *client.Client) error {
			_, err := api.Prune(ctx, client.PruneOptions{Runs: []string{id}})
			return err
		})
		if statusOf(err) != http.StatusNotFound { // as a repeat is told
			l.ok("prune "+id, err)
		}
		next = time.Now().Add(15 * time.Second)
	}
}

func (l *load) answerAll(person int) {
	for n := 0; sleep.For(l.ctx, 250*time.Millisecond); {
		var open []runs.Question
		l.ok("list questions", l.callUntilAnswered(func(ctx context.Context, api *client.Client) (err error) {
			open, err = api.Questions(ctx, "")
			return err
		}))
		for _, q := range open {
			n++
			l.answer(q, fmt.Sprintf("person%d-%d", person, n))
		}
	}
}

// answer gives a reply that no other has, as the answer or as an approval's note.
func (l *load) answer(q runs.Question, reply string) {
	l.mu.Lock()
	l.sent[reply] = q.ID
	l.mu.Unlock()
	err := l.callUntilAnswered(func(ctx context.Context, api *client.Client) error {
		if q.Kind == runs.KindApproval {
			return api.Approve(ctx, q.ID, reply)
		}
		return api.Answer(ctx, q.ID, reply)
	})
	if statusOf(err) == http.StatusConflict || !l.ok("answer "+q.ID, err) {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if other, twice := l.taken[q.ID]; twice {
		l.t.Errorf("question %s took both %s and %s", q.ID, other, reply)
	}
	l.taken[q.ID] = reply
}
