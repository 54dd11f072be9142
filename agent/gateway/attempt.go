package gateway

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/taskstate"
)

const (
	// patience is how long a call waits in the gateway. LangChain gives up on a stream after 120 s of silence.
	patience = 90 * time.Second
	// lastGrace is how long calls that a program has left behind get to bring their counts, once it has ended.
	lastGrace = 2 * time.Second
	// finishGrace is how long they get instead, if it is to start again and would only make them anew.
	finishGrace = 5 * time.Minute
	// A program that fails through no fault of its own starts again at no cost, so often for one request and
	// so often in all. The second also bounds one whose requests differ at every start.
	restartsForRequest, restartsForStep = 3, 12
)

// Client is what an SDK's client needs.
type Client struct {
	BaseURL string `json:"base_url"`
	Key     string `json:"api_key"`
}

// Access has a client for each API in which the role has a model.
type Access struct {
	OpenAI    *Client `json:"openai,omitempty"`
	Anthropic *Client `json:"anthropic,omitempty"`
}

// Attempt is the gateway as one attempt has it. A nil one has no access, and never stops.
type Attempt struct {
	gateway *Gateway
	key     string
	task    *executor.Task[json.RawMessage]
	meter   *agent.Meter
	mask    redact.Mask

	functions Functions

	// Calls end with sending. Those that are not with the provider end with waiting already, and programs' requests with serving.
	sending, waiting, serving          context.Context
	endSending, endWaiting, endServing context.CancelFunc
	stopped                            chan struct{}
	calls                              sync.WaitGroup

	mu sync.Mutex
	// err is why the attempt has to stop.
	err error
	// replies are those that no request has had yet, in order: recordings, and calls under way or dropped.
	replies  map[string][]*reply
	bursts   map[string]*burst
	requests int
	// broken is the last stream to break under the program, unless a call that it made after that has been answered.
	broken *brokenStream
	history
}

type brokenStream struct {
	key, failure string
	// requests is how many had come by then.
	requests int
}

// Open gives an attempt its key. functions is nil if the program has none. The caller must call Close.
func (g *Gateway) Open(ctx context.Context, t *executor.Task[json.RawMessage], functions Functions) *Attempt {
	if g == nil {
		return nil
	}
	mask := redact.New(slices.Concat(g.secrets, taskstate.Of(t).Secrets()))
	a := &Attempt{
		gateway: g, key: "rostrum-" + rand.Text(), task: t, meter: agent.NewMeter(t, mask, patience), mask: mask,
		stopped: make(chan struct{}), replies: map[string][]*reply{}, bursts: map[string]*burst{}, functions: cmp.Or(functions, Functions(noFunctions{})),
	}
	a.sending, a.endSending = context.WithCancel(ctx)
	a.waiting, a.endWaiting = context.WithCancel(a.sending)
	a.serving, a.endServing = context.WithCancel(context.Background())
	a.readHistory()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.attempts[a.key] = a
	return a
}

// Access is what the attempt's program is to be given.
func (a *Attempt) Access() (access Access) {
	if a == nil {
		return access
	}
	for _, m := range a.gateway.models {
		if base := "http://" + a.gateway.address; m.Anthropic {
			access.Anthropic = &Client{base, a.key}
		} else {
			access.OpenAI = &Client{base + "/v1", a.key}
		}
	}
	return access
}

// Stopped closes when the program must be stopped, and Err then says why. Until Refuse, its
// calls go unanswered: given an error, it might act on that, and call the result its output.
func (a *Attempt) Stopped() <-chan struct{} {
	if a == nil {
		return nil
	}
	return a.stopped
}

// Err is the attempt's outcome once it is Stopped.
func (a *Attempt) Err() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.err
}

func (a *Attempt) stop(cause error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.err == nil {
		a.err = taskstate.Midway(cause)
		a.endWaiting()
		close(a.stopped)
	}
}

// Hold lets no more calls reach a provider. Their requests go unanswered, as they do once it is Stopped.
func (a *Attempt) Hold() {
	if a != nil {
		a.mu.Lock() // so that no call starts after this
		defer a.mu.Unlock()
		a.endWaiting()
	}
}

// Refuse ends the key, and the requests that are open. Calls that are with the provider go on.
func (a *Attempt) Refuse() {
	if a == nil {
		return
	}
	a.gateway.mu.Lock()
	delete(a.gateway.attempts, a.key)
	a.gateway.mu.Unlock()
	a.Hold()
	a.endServing()
}

// Close takes the program's outcome, and returns the attempt's once every call is in the ledger. If
// the program is to start again, calls that are under way are let finish, for it to be given then.
func (a *Attempt) Close(outcome error) error {
	if a == nil {
		return outcome
	}
	defer a.endSending()
	state := taskstate.Of(a.task)
	_, lost := errors.AsType[taskstate.Lost](outcome)
	if outcome != nil && !lost && !taskstate.Suspends(outcome) {
		own := a.Err()
		if own == nil && a.sending.Err() == nil {
			own = a.restartAfter(outcome)
		}
		if own != nil {
			outcome = own
			state.DropFiles()
		}
	}
	a.Refuse()
	grace := lastGrace
	if lost || taskstate.Suspends(outcome) {
		grace = finishGrace
	}
	defer time.AfterFunc(grace, a.endSending).Stop()
	defer state.Waiting("waiting for its calls to models to end")() // a timeout would replace the outcome
	a.calls.Wait()
	a.noteNeeds(outcome)
	return outcome
}

// restartAfter puts a program's failure down to a stream that broke under it, or to a call that we had kept waiting for longer
// than its client does. Failing would spend a retry and discard the recordings, for what an agent would have waited out.
func (a *Attempt) restartAfter(failure error) error {
	a.mu.Lock()
	broken, again := a.broken, a.broken != nil && a.setbacks[a.broken.key].Breaks <= restartsForRequest
	held, breaks := false, a.breaks
	for _, equal := range a.replies {
		held = held || slices.ContainsFunc(equal, (*reply).wasHeld)
	}
	counted := recording{Request: gaveUp, Setbacks: agent.Setbacks{Breaks: a.setbacks[gaveUp].Breaks + 1}}
	a.mu.Unlock()
	switch _, permanent := errors.AsType[taskstate.Permanent](failure); {
	case permanent:
	case again && breaks <= restartsForStep:
		return taskstate.Midway(executor.Defer("the program failed after a stream broke: "+a.mask.Hide(broken.failure), 0))
	case held && breaks < restartsForStep && a.task.Record(a.sending, executor.Record{Checkpoint: counted, WithoutFiles: true}) == nil:
		return taskstate.Midway(executor.Defer("the program failed while a call waited in the gateway, perhaps past its client's timeout: "+a.mask.Hide(failure.Error()), 0))
	}
	return nil
}

func (a *Attempt) logf(format string, args ...any) {
	a.task.Logf("%s", a.mask.Hide(fmt.Sprintf(format, args...)))
}
