package node

import (
	"bytes"
	"context"
	"crypto/subtle"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// localPath is where a local run that owns the folder takes the calls of the others.
// It is no part of the API: no server has it, and only the folder's own token opens it.
const localPath = "/local"

// refreshEvery is how soon an owner notices that a local run has died.
const refreshEvery = 100 * time.Millisecond

const (
	doStart     = "start"
	doResume    = "resume"
	doInterrupt = "interrupt"
	doBusy      = "busy"
	doPlan      = "plan"
)

// localCall is what a local run asks of the owner. Each first has the owner look at who is in the folder, and the zero value does no more.
type localCall struct {
	Do, Run string
	// Old, if set, is the run that a start retries.
	Old, From  string
	Submission runs.Submission
	Raise      runs.Limits

	parsed *plan.Plan // Submission's, in the process that has it already
}

type localAnswer struct {
	Busy bool            `json:",omitempty"`
	Plan json.RawMessage `json:",omitempty"`
	// These are an error on its way to another process.
	Error                string `json:",omitempty"`
	Refused, Unavailable bool   `json:",omitempty"`
}

// unanswered reports whether a call failed only because the owner is changing.
func unanswered(err error) bool { return errors.Is(err, service.ErrUnavailable) }

// watchLocals keeps the service told of who is in the folder.
func (n *Node) watchLocals(hold *home.Hold) {
	n.hold = hold
	ctx, stop := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for sleep.For(ctx, refreshEvery) {
			_ = n.refreshLocals() // the next look may do better
		}
	}()
	n.onClose(func() { stop(); <-stopped })
}

func (n *Node) refreshLocals() error {
	n.refreshing.Lock()
	defer n.refreshing.Unlock()
	locals, err := n.hold.LocalRuns()
	if err != nil {
		return err
	}
	return n.service.SetLocals(locals)
}

// leave is Close for the local run with that id. If others stay, commands that have just found
// this owner get a moment to reach it: a change that was cut short could not be sent again.
func (n *Node) leave(run string) {
	n.hold.Withdraw()
	others, _ := n.hold.Folder.LocalRuns()
	if delete(others, run); len(others) > 0 {
		time.Sleep(100 * time.Millisecond)
	}
	n.Close()
}

func (n *Node) answer(ctx context.Context, c localCall) (answer localAnswer, err error) {
	if err := n.refreshLocals(); err != nil {
		return answer, err
	}
	switch c.Do {
	case doStart:
		err = n.startLocal(ctx, c)
	case doResume:
		_, err = n.service.Order(ctx, c.Run, core.Resume{Raise: c.Raise, Actor: service.Admin})
	case doInterrupt:
		_, err = n.service.Order(ctx, c.Run, core.Pause{Reason: engine.Interrupted, Actor: service.Admin})
	case doBusy:
		answer.Busy = n.service.Busy(ctx, c.Run)
		err = n.service.Err()
	case doPlan:
		var p *plan.Plan
		if p, err = n.Plan(ctx, c.Run); err == nil {
			answer.Plan = p.Stored()
		}
	}
	return answer, err
}

func (n *Node) startLocal(ctx context.Context, c localCall) (err error) {
	if _, err := n.service.Run(ctx, c.Run, false); !errors.Is(err, engine.ErrUnknown) {
		return err // which is nil if an earlier owner took the call
	}
	if c.parsed == nil && c.Submission.Plan != nil {
		if c.parsed, err = plan.Parse("plan", c.Submission.Plan); err != nil {
			return err
		}
	}
	sub := engine.Submission{Submission: c.Submission, ID: c.Run, Actor: service.Admin, Parsed: c.parsed}
	if c.Old == "" {
		_, _, err = n.service.Submit(ctx, sub, false)
	} else {
		_, _, err = n.service.Retry(ctx, c.Old, c.From, sub, false)
	}
	return err
}

// Plan returns the plan of any run, on the embedded bus.
func (n *Node) Plan(ctx context.Context, run string) (*plan.Plan, error) {
	return n.service.Plan(ctx, run)
}

// LocalPlan is Plan, asked of a local run that owns the folder.
func LocalPlan(ctx context.Context, web *http.Client, owner *home.Owner, token, run string) (*plan.Plan, error) {
	answer, err := localCall{Do: doPlan, Run: run}.send(ctx, web, owner.API, token)
	if unanswered(err) {
		return nil, &runs.Problem{Status: http.StatusServiceUnavailable, Detail: err.Error()}
	}
	if err != nil {
		return nil, err
	}
	return plan.Load(answer.Plan)
}

// withLocalCalls adds localPath to the API.
func (n *Node) withLocalCalls(api http.Handler, token string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != localPath || subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+token)) != 1 {
			api.ServeHTTP(w, r)
			return
		}
		var c localCall
		answer := localAnswer{Unavailable: true} // a call is cut short if its sender is suspended
		err := json.NewDecoder(r.Body).Decode(&c)
		if err == nil {
			answer, err = n.answer(r.Context(), c)
			answer.Refused, answer.Unavailable = Refused(err), unanswered(err) || errors.Is(err, context.Canceled)
		}
		if err != nil {
			answer.Error = err.Error()
		}
		_, _ = w.Write(jsonv.Must(answer))
	})
}

func (c localCall) send(ctx context.Context, web *http.Client, owner, token string) (answer localAnswer, err error) {
	body, err := jsonv.Marshal(c)
	if err != nil {
		return answer, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, owner+localPath, bytes.NewReader(body))
	if err != nil {
		return answer, err
	}
	req.Header.Set("Authorization", "Bearer "+token)
	resp, err := web.Do(req)
	if err == nil {
		defer resp.Body.Close()
		if resp.StatusCode != http.StatusOK {
			return answer, fmt.Errorf("%w, and can't share it (%s): is it of an earlier release? Wait for it, or use another folder with --data", home.ErrOwned, resp.Status)
		}
		err = json.NewDecoder(resp.Body).Decode(&answer)
	}
	switch {
	case err != nil:
		return answer, fmt.Errorf("%w: %w", service.ErrUnavailable, err)
	case answer.Unavailable:
		return answer, engine.Refuse(service.ErrUnavailable, "%s", answer.Error)
	case answer.Refused:
		return answer, engine.Refuse(engine.ErrInvalid, "%s", answer.Error)
	case answer.Error != "":
		return answer, errors.New(answer.Error)
	}
	return answer, nil
}
