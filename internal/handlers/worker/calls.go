package worker

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// claimTime is how long a saved result is kept for the call that has its arguments, before it goes to the one that has its number.
const claimTime = time.Second

// calls is what an attempt keeps of its handler's calls.
type calls struct {
	history
	// counts are of the once calls so far. varying has the names whose arguments have turned out to differ between attempts.
	counts  map[string]int
	varying map[string]bool
	running map[int]*once // by call
	// waits says that the outcome is a question or a delegation, and delegation is then the digest of the latter.
	waits      bool
	delegation string
}

// once is a function that is running.
type once struct {
	name   string
	within *once
	record checkpoint
	// blocked says that it waits for a call that will get no reply, and saving that it has returned.
	blocked, saving bool
}

// call answers at once, later or never. The error is for a message that breaks the protocol.
func (a *attempt) call(m incoming) error {
	switch m.Type {
	case "once":
		a.begin(m)
	case "save":
		a.save(m)
	case "drop":
		if o := a.running[m.Call]; o != nil && !o.saving {
			delete(a.running, m.Call)
			a.signal()
		}
	case "ask", "approve":
		a.ask(m)
	case "delegate":
		a.delegate(m)
	default:
		return fmt.Errorf("sent a message of the unknown type %.40q", m.Type)
	}
	return nil
}

func (a *attempt) reply(m incoming, value json.RawMessage) {
	a.send(outgoing{Type: "reply", Call: m.Call, Value: value})
}

func (a *attempt) hide(text string) string { return taskstate.Of(a.task).Mask().Hide(text) }

// begin finds a call its result, or has it run. Calls are counted among those of their name in the same function, since
// a once that was saved doesn't make its own calls again. Branches that run side by side may come in
// another order this time, so a result that was saved for the same arguments comes before the nth.
func (a *attempt) begin(m incoming) {
	if a.counts == nil {
		a.counts, a.running, a.varying = map[string]int{}, map[int]*once{}, map[string]bool{}
	}
	o := &once{name: a.hide(m.Name), within: a.running[m.Within]}
	place := fmt.Sprintf("%q", o.name)
	if o.within != nil {
		place = o.within.record.Once + "/" + place
	}
	number := func(series string) string {
		a.counts[series]++
		return fmt.Sprint(series, "#", a.counts[series])
	}
	o.record.Once, o.record.Place = number(fmt.Sprintf("%s(%.64s)", place, m.Arguments)), number(place)

	result := a.results[o.record.Once]
	if result != nil && result.claimed {
		a.leave(m, permanent("a call of once(%.80q) was given the result of another, which has now come later than it did before: give each its own name", o.name))
		return
	}
	if result != nil || a.unclaimed(o.record.Place) == nil {
		a.settle(m, o, result)
		return
	}
	nth := func() {
		result := a.unclaimed(o.record.Place)
		if result != nil && !a.varying[place] {
			a.varying[place] = true
			a.task.Logf("[once(%.80q) gets a result that was saved for other arguments: if they are different calls, give each its own name]", o.name)
		}
		a.settle(m, o, result)
	}
	if a.varying[place] {
		nth()
		return
	}
	a.running[m.Call] = o // so that its caller can drop it
	time.AfterFunc(claimTime, func() {
		a.mu.Lock()
		defer a.mu.Unlock()
		if a.running[m.Call] != nil && !a.closed {
			delete(a.running, m.Call)
			a.signal()
			nth()
		}
	})
}

func (a *attempt) settle(m incoming, o *once, result *result) {
	switch {
	case result != nil:
		result.claimed = true
		a.reply(m, result.value)
	case a.outcome == nil || o.within != nil && !o.within.blocked: // which needs it in order to finish
		a.running[m.Call] = o
		a.send(outgoing{Type: "reply", Call: m.Call, Run: true})
	}
}

func (a *attempt) save(m incoming) {
	o := a.running[m.Call]
	if o == nil || o.blocked || o.saving {
		return
	}
	o.saving = true
	record := o.record
	a.saving.Go(func() {
		what := fmt.Sprintf("the result of once(%.80q)", o.name)
		var err error
		if record.Value, err = clean(what, m.Value); err == nil {
			err = executor.Permanent(taskstate.Of(a.task).RefuseSecret(what, record.Value))
		}
		if err == nil {
			err = a.task.Record(a.ctx, executor.Record{Checkpoint: record})
		}
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.running, m.Call)
		if err != nil {
			a.block(o.within)
		} else if !a.closed {
			a.reply(m, record.Value)
		}
		a.decide(err)
	})
}

func clean(what string, raw json.RawMessage) (json.RawMessage, error) {
	value, err := jsonv.Clean(raw)
	if err != nil {
		return nil, permanent("%s is %w", what, err)
	}
	return value, nil
}

// Running is for the gateway: the once functions that are, but for those that another is running in.
func (a *attempt) Running() (keys []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	outer := map[*once]bool{}
	for _, o := range a.running {
		outer[o.within] = true
	}
	for _, o := range a.running {
		if !outer[o] {
			keys = append(keys, o.record.Once)
		}
	}
	return keys
}

// working names a once function that can yet finish, if there is one.
func (c *calls) working() string {
	for _, o := range c.running {
		if !o.blocked {
			return fmt.Sprintf("%.80q", o.name)
		}
	}
	return ""
}

func (c *calls) block(o *once) {
	for ; o != nil; o = o.within {
		o.blocked = true
	}
}

// leave ends the attempt at a call, and reports whether that is the first to.
func (a *attempt) leave(m incoming, outcome error) (first bool) {
	first = a.outcome == nil
	a.block(a.running[m.Within])
	a.waits = a.waits || first && taskstate.Suspends(outcome)
	a.decide(outcome)
	return first
}

// use gives a call the outcome of an earlier wait. The functions that it is in remember so, or
// else the next call that is like it would get the same outcome once they had been saved.
func (a *attempt) use(m incoming, outcome string, value json.RawMessage) {
	a.used[outcome] = true
	for o := a.running[m.Within]; o != nil; o = o.within {
		o.record.Used = append(slices.Clip(o.record.Used), outcome)
	}
	a.reply(m, value)
}

func (a *attempt) ask(m incoming) {
	approval := m.Type == "approve"
	switch outcome, answer := a.answer(a.hide(m.Text), approval); {
	case strings.TrimSpace(m.Text) == "":
		a.leave(m, permanent("%s was given no text", m.Type))
	case outcome != "":
		a.use(m, outcome, answer)
	case approval:
		a.leave(m, executor.AskApproval(m.Text))
	default:
		a.leave(m, executor.Ask(m.Text))
	}
}

func (a *attempt) delegate(m incoming) {
	var subtasks []bus.Subtask
	strict := json.NewDecoder(strings.NewReader(string(m.Tasks)))
	strict.DisallowUnknownFields()
	if err := strict.Decode(&subtasks); err != nil || slices.ContainsFunc(subtasks, func(s bus.Subtask) bool { return s.Role == "" }) {
		a.leave(m, permanent("delegate takes a list of tasks, each with a role, and perhaps a prompt, which is text, and an input"))
		return
	}
	if len(subtasks) == 0 {
		a.reply(m, json.RawMessage("[]"))
		return
	}
	digest := ledger.Digest(jsonv.Must(subtasks))
	if outcome, results := a.delegated(digest); outcome != "" {
		a.use(m, outcome, results)
	} else if a.leave(m, executor.Delegate(subtasks...)) {
		a.delegation = digest
	}
}

// noteDelegation records whose results will come next in the task's Delegations.
func (a *attempt) noteDelegation() error {
	if a.delegation == "" {
		return nil
	}
	return a.task.Record(a.ctx, executor.Record{Checkpoint: checkpoint{Delegation: a.delegation, At: len(a.task.Delegations)}, WithoutFiles: true})
}
