package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/agent/gateway"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/taskstate"
)

const (
	// waitGrace is how long a handler has to leave after a wait, and cancelGrace after a cancel. The
	// second is less than the executor gives Handle to return in.
	waitGrace   = time.Second
	cancelGrace = 3 * time.Second
	// refuseAfter is when a handler that is being stopped has its calls to models fail, which alone
	// frees a thread that waits for one. Any other has heard first, and so doesn't act on the error.
	refuseAfter = 250 * time.Millisecond
	// finishBeforeWait is how long a wait is put off for once functions that are running. One may need
	// something that the waiting call holds.
	finishBeforeWait = 5 * time.Minute
	// finishBeforeStop is the same for a stop by the gateway. It is short, as any of them may be the one that called the model.
	finishBeforeStop = 10 * time.Second
)

// attempt is a task in the hands of a worker.
type attempt struct {
	ctx     context.Context
	task    *process.Task
	program *program
	id      int
	models  *gateway.Attempt
	// ended closes when the handler has, and result is then its last message.
	ended  chan struct{}
	result incoming
	// changed has a signal when outcome has been set, or a once has ended.
	changed chan struct{}
	saving  sync.WaitGroup

	mu sync.Mutex
	calls
	// outcome, once set, is how the attempt ends, whatever the handler goes on to do.
	outcome error
	// closed says that the handler has ended or been told to. What it sends after that may come of having been stopped.
	closed bool
}

func newAttempt(ctx context.Context, t *process.Task) *attempt {
	return &attempt{ctx: ctx, task: t, ended: make(chan struct{}), changed: make(chan struct{}, 1), calls: calls{history: readHistory(t)}}
}

func (a *attempt) send(m outgoing) {
	m.ID = a.id
	a.program.conn.send(m)
}

// receive must not wait, since all of the worker's tasks share its connection.
func (a *attempt) receive(m incoming) error {
	switch m.Type {
	case "log":
		_, _ = io.WriteString(a.task.Log(), m.Text)
		return nil
	case "status":
		a.task.SetStatus(m.Text)
		return nil
	}
	a.task.Progress()
	a.mu.Lock()
	defer a.mu.Unlock()
	if m.Type == "end" && a.result.Type == "" {
		a.result, a.closed = m, true
		close(a.ended)
	}
	if a.closed {
		return nil
	}
	return a.call(m)
}

// decide sets the outcome, if there is none yet. The caller holds the lock.
func (a *attempt) decide(outcome error) {
	a.outcome = cmp.Or(a.outcome, outcome)
	a.signal()
}

func (a *attempt) signal() {
	select {
	case a.changed <- struct{}{}:
	default:
	}
}

func (a *attempt) run() (json.RawMessage, error) {
	defer a.program.release(a)
	state := taskstate.Of(a.task)
	state.Begin()
	state.DropFiles() // those that a once has made are saved with it
	a.send(outgoing{Type: "task", Task: &given{Task: a.task.Task, Dir: a.task.Dir(), Access: a.models.Access()}})
	if waits, over := a.follow(); !over {
		a.stop(waits)
	}
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.saving.Wait()

	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.ctx.Err() != nil:
		return nil, context.Cause(a.ctx)
	case a.outcome != nil:
		return nil, cmp.Or(a.noteDelegation(), a.outcome)
	case a.result.Type == "":
		lost := a.program.lost()
		a.task.Logf("[%v%s]", lost, a.program.printed.quote())
		return nil, lost
	}
	return a.given()
}

// follow returns when the handler is over, or has to be stopped: for a wait, or otherwise.
func (a *attempt) follow() (waits, over bool) {
	var patience <-chan time.Time
	for stopped := a.models.Stopped(); ; {
		select {
		case <-a.ended:
			return false, true
		case <-a.program.ended:
			return false, true
		case <-a.ctx.Done():
			return false, false
		case <-patience:
			return waits, false
		case <-stopped:
			stopped, patience = nil, time.After(finishBeforeStop)
			err := a.models.Err()
			a.mu.Lock()
			a.decide(err)
			a.mu.Unlock()
		case <-a.changed:
		}
		a.mu.Lock()
		decided, working := a.outcome != nil, a.working()
		waits = a.waits
		a.closed = a.closed || decided && working == ""
		a.mu.Unlock()
		switch {
		case decided && working == "":
			return waits, false
		case decided && patience == nil:
			patience = time.After(finishBeforeWait)
			a.task.SetStatus("stopping once " + working + " has ended")
		}
	}
}

// stop tells the handler to end, and gives up on the process if it doesn't.
func (a *attempt) stop(waits bool) {
	a.mu.Lock()
	a.closed = true
	a.mu.Unlock()
	a.models.Hold()
	defer time.AfterFunc(refuseAfter, a.models.Refuse).Stop()
	if waits {
		a.send(outgoing{Type: "wait"})
		if a.endsWithin(a.ctx, waitGrace) {
			return
		}
	}
	a.program.countCancel(1)
	defer a.program.countCancel(-1)
	a.send(outgoing{Type: "cancel"})
	if !a.endsWithin(context.Background(), cancelGrace) {
		a.program.retire()
		a.program.ping()
		a.task.Logf("[the handler was still running %s after it was told to stop, so its worker is being replaced]", cancelGrace)
		a.program.log.Warn("replacing the worker, since a handler won't stop", "run", a.task.Run, "step", a.task.Step)
	}
}

func (a *attempt) endsWithin(ctx context.Context, limit time.Duration) bool {
	ctx, cancel := awake.WithTimeout(ctx, limit)
	defer cancel()
	select {
	case <-a.ended:
	case <-a.program.ended:
	case <-ctx.Done():
		return false
	}
	return true
}

// given is the outcome that the handler gave.
func (a *attempt) given() (json.RawMessage, error) {
	m := a.result
	if m.Error == nil {
		return clean("the output", m.Output)
	}
	// Masked before it is changed or cut, which could leave part of a secret.
	line := fmt.Sprintf("%.1000s", strings.Join(strings.Fields(a.hide(*m.Error)), " "))
	err := errors.New(cmp.Or(line, "the handler failed, and gave no reason"))
	switch {
	case m.Permanent:
		err = executor.Permanent(err)
	case m.RetryAfter != nil:
		const year = 365 * 24 * time.Hour
		err = executor.RetryAfter(err, time.Duration(min(max(*m.RetryAfter, 0), year.Seconds())*float64(time.Second)))
	}
	return nil, err
}

func permanent(format string, args ...any) error {
	return executor.Permanent(fmt.Errorf(format, args...))
}
