package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"regexp"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/bus"
)

// serve answers a request with a reply that is waiting for it, or else with a new call's.
func (a *Attempt) serve(w http.ResponseWriter, r *http.Request, path string, api api) *refusal {
	body, refused := readBody(w, r)
	if refused != nil {
		return refused
	}
	a.task.Progress()
	header := meaningful(r.Header)
	q := &asking{key: digest(path, header, body), during: a.functions.Running()}
	q.Connection, _ = r.Context().Value(connectionKey{}).(int)
	answer, delivered := a.find(q), false
	defer func() { a.release(q, answer, delivered) }()
	if answer == nil {
		c := &call{attempt: a, api: api, asking: q, Passing: modelwire.Passing{Path: path, Header: header}}
		if refused := c.read(body); refused != nil {
			return refused
		}
		answer = c.start()
	}
	delivered = answer.writeTo(r.Context(), a.serving, w)
	return nil
}

// call is a request on its way to the provider. It goes on if its program leaves.
type call struct {
	attempt *Attempt
	api     api
	*asking
	model Model
	reply *reply
	modelwire.Passing
	metered agent.MeteredCall
	// ownLimit is the program's limit on the reply, or 0.
	ownLimit int
	// unbounded names a field that a cap could not bound, and unpriced one whose cost in dollars is not known.
	unbounded, unpriced string

	// These are of the last try.
	cutOff bool
	ids    namedIDs
}

// start makes the call, unless the attempt is stopping. Its reply then never comes.
func (c *call) start() *reply {
	a := c.attempt
	ctx, abandon := context.WithCancel(a.sending)
	c.reply = newReply(func() bool {
		if a.serving.Err() == nil { // or else it is being finished for the next attempt
			abandon()
		}
		return ctx.Err() != nil
	})
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.waiting.Err() != nil {
		abandon()
		return c.reply
	}
	for _, other := range a.replies[c.key] {
		if other.recording == nil {
			other.twin, c.reply.twin = true, true
		}
	}
	a.replies[c.key] = append(a.replies[c.key], c.reply)
	c.metered.Setbacks = a.setbacksOf(c.key)
	a.calls.Go(func() {
		defer abandon()
		c.run(ctx)
	})
	return c.reply
}

func (c *call) run(ctx context.Context) {
	a := c.attempt
	refused, err := c.checkCap()
	var failure *agent.CallError
	if refused == nil && err == nil {
		m := c.metered
		m.Send, m.Waiting, m.Shown, m.Checkpoint = c.send, a.waiting, c.reply.shown, c.checkpoint
		c.Receive, c.Shown, c.Restart = c.receive, c.reply.shown, c.restart
		failure, err = a.meter.Call(ctx, m)
	}
	if err == nil && refused == nil && failure == nil {
		a.mu.Lock()
		if a.broken != nil && c.Number > a.broken.requests {
			a.broken = nil // the program has carried on
		}
		a.mu.Unlock()
		c.reply.finish(nil)
		return
	}
	a.mu.Lock()
	a.forget(c.key, c.reply)
	if failure != nil && failure.Transient && c.reply.shown() {
		a.broken = &brokenStream{c.key, failure.Error(), a.requests}
	}
	a.mu.Unlock()
	switch {
	case failure != nil:
		failure.Message = a.mask.Hide(failure.Message)
		c.reply.finish(refusalOf(failure, a.mask.HideJSON(c.Refusal)))
	case refused != nil:
		a.logf("[the gateway answered %d: %s]", refused.status, refused.message)
		c.reply.finish(refused)
	case ctx.Err() != nil && a.sending.Err() == nil:
		c.reply.finish(refuse(http.StatusBadGateway, "the stream was ended, since nobody had been reading it"))
	case a.waiting.Err() == nil:
		a.stop(err)
	}
}

// checkCap refuses a request that could take the run past a limit or a budget.
func (c *call) checkCap() (*refusal, error) {
	if c.unbounded == "" && c.unpriced == "" {
		return nil, nil
	}
	left, _, err := c.attempt.task.PermitIfOpen(c.attempt.waiting, bus.Gate{Priced: true, Patience: patience})
	var refused *refusal
	switch {
	case c.unbounded != "" && (left.Tokens > 0 || left.USD > 0):
		refused = refuse(http.StatusBadRequest, "%s can't be used under a limit or a budget, since what it costs can't be bounded: leave it out", c.unbounded)
		refused.field = c.unbounded
	case c.unpriced != "" && left.USD > 0:
		refused = refuse(http.StatusBadRequest, "%s can't be used under limits.usd or a budget in dollars, since its price is not known: leave it out, or have the cap in tokens", c.unpriced)
		refused.field = c.unpriced
	}
	return refused, err
}

// send is one try, for the meter.
func (c *call) send(ctx context.Context, req agent.Request, capped bool) (agent.Reply, error) {
	c.Request = req
	if req.MaxTokens == c.ownLimit && !capped {
		c.Request.MaxTokens = 0 // the body stays as it is
	}
	defer c.reply.withProvider()()
	reply, err := c.model.Model.(passer).Pass(ctx, &c.Passing)
	if c.cutOff {
		reply.Stop = agent.CutOff
	}
	return reply, err
}

func (c *call) restart() {
	c.cutOff, c.ids = false, namedIDs{}
	c.reply.restart()
}

// cutChoice can't match within a string, whose quotes are escaped.
var cutChoice = regexp.MustCompile(`"finish_reason"\s*:\s*"length"`)

func (c *call) receive(data []byte, streamed bool, stage modelwire.Stage) *agent.CallError {
	c.cutOff = c.cutOff || c.metered.Replies > 1 && cutChoice.Match(data)
	data = c.attempt.mask.HideJSON(data)
	var event struct {
		Type    string
		Choices []struct{}
		Usage   json.RawMessage
	}
	if streamed {
		_ = json.Unmarshal(data, &event) // [DONE] is no JSON
		if c.AskUsage && len(event.Choices) == 0 && modelwire.Present(event.Usage) {
			return nil
		}
	}
	if c.api.keepsContent && (stage == modelwire.Ending || event.Type == "response.output_item.done") {
		c.ids.add(data)
	}
	if streamed {
		data = frame(event.Type, data)
	}
	return c.reply.add(data, streamed, stage)
}
