package engine_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/viewtest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// script plays the executors and the person of one case.
type script struct {
	*host
	current string                // the run that commands are about
	target  string                // the run of this command
	offers  map[string]wire.Offer // the latest, by run and task
	granted map[string][]attempt
	keys    map[string]int // idempotency keys, numbered as they appear
	results []string
}

func newScript(t *testing.T) *script {
	return &script{host: newHost(t), offers: map[string]wire.Offer{}, granted: map[string][]attempt{}, keys: map[string]int{}}
}

func (s *script) say(format string, args ...any) {
	s.results = append(s.results, fmt.Sprintf(format, args...))
}

func (s *script) run(c command) []string {
	s.results = nil
	// Children are called c1, c2 and so on, in order of starting.
	for alias, id := range s.aliases() {
		if rest, ok := strings.CutPrefix(c.subject, alias); ok && (rest == "" || rest[0] == ':' || rest[0] == '-') {
			c.subject = id + rest
		}
	}
	s.target = s.current
	if run, subject, ok := strings.Cut(c.subject, ":"); ok {
		s.target, c.subject = run, subject
	}
	if (c.verb == "answer" || c.verb == "approve") && s.audits[runs.QuestionRun(c.subject)] != nil {
		s.target = runs.QuestionRun(c.subject)
	}
	if err := s.do(c); err != nil {
		kind := "error"
		if cause := errors.Unwrap(err); cause != nil {
			kind = "refused, " + cause.Error()
		}
		s.say("%s: %v", kind, err)
	}
	s.showBatch()
	for alias, id := range s.aliases() {
		for i := range s.results {
			s.results[i] = strings.ReplaceAll(s.results[i], id, alias)
		}
	}
	return s.results
}

func (s *script) aliases() map[string]string {
	ids := map[string]string{}
	for _, id := range s.runs {
		if s.audits[id].Parent != nil {
			ids[fmt.Sprint("c", len(ids)+1)] = id
		}
	}
	return ids
}

// prefix names a run, unless it is the current one.
func (s *script) prefix(run string) string {
	if run == s.current {
		return ""
	}
	return run + ": "
}

func (s *script) showBatch() {
	batch, events := s.commit()
	for _, e := range events {
		s.say("%s%s", s.prefix(e.Run), showEvent(e))
	}
	for _, e := range s.decodeLines(s.system.Flush().Lines) {
		w := words{"@system:", string(e.Type), e.Data.Name}
		for i := 0; e.Data.Spending != nil && i < len(e.Data.Spending.Spent); i++ {
			spent := e.Data.Spending.Spent[i]
			w.add("", showTime(spent.At)+"="+showJSON(spent.Amount))
		}
		s.say("%s", w)
	}
	var offers []string
	for _, o := range batch.Offers {
		id := o.Assignment.Task
		s.offers[id.Run+s.taskName(id)] = o
		offers = append(offers, fmt.Sprintf("%s%s#%d", s.prefix(id.Run), s.taskName(id), o.Assignment.Attempt))
	}
	if len(offers) > 0 {
		s.say("offer %s", strings.Join(offers, ", "))
	}
	for _, o := range s.offersAlone(batch.Nudged...) {
		id := o.Assignment.Task
		s.offers[id.Run+s.taskName(id)] = o
		s.say("offer %s%s#%d to x1 alone", s.prefix(id.Run), s.taskName(id), o.Assignment.Attempt)
	}
	for _, sender := range batch.Revoked {
		s.say("revoke at %s", sender.Executor)
	}
	for _, summary := range batch.Ended {
		if !slices.Contains(batch.Archive, summary) {
			s.say("%sis kept", s.prefix(summary.Run))
		}
	}
	for _, summary := range batch.Archive {
		if !slices.Contains(batch.Ended, summary) {
			s.say("%smay be archived", s.prefix(summary.Run))
		}
	}
	for _, err := range batch.SetAside {
		s.say("set aside: %v", err)
	}
}

var outcomes = map[string]wire.Outcome{
	"succeed": wire.Succeeded, "fail": wire.Failed, "ask": wire.Asked, "release": wire.Released, "garble": "garbled",
	"delegate": wire.Delegated, "suspend": wire.Suspended, "handback": wire.Sick, "defer": wire.Deferred, "die": wire.Lost,
}

// do carries out a command. A task is written a, a[0] or a/review, with #N for
// an attempt other than the latest. The text LARGE stands for a string that
// needs a blob. A subject may start with a run, as in c1:a, and a? is the task of
// answering a's question.
func (s *script) do(c command) error {
	e, r := s.engine, s.engine.Run(s.target)
	if c.text == "LARGE" {
		c.text = strconv.Quote(strings.Repeat("x", ledger.MaxInline))
	}
	switch c.verb {
	case "submit":
		s.current = s.submit(c.source)
	case "use": // RUN
		s.current = c.subject
	case "claim": // TASK [by=EXECUTOR] [nonce=NONCE] [role=ROLE]
		if task := s.claim(c); task != nil {
			s.showBatch()
			s.say("grant %s", s.showTask(task))
		}
	case "succeed", "fail", "ask", "release", "garble", "delegate", "suspend", "handback", "defer", "die": // TASK [awaits=reset] [midway=true] [approval=true] [unstarted=true] [backoff=1s] [permanent=true] [tokens=N] [unconfirmed=TOKENS] [log=WORD] [next=NONCE] TEXT
		s.report(c)
	case "record", "permit", "throttle", "listen":
		s.update(c)
	case "tell": // STEP TEXT
		return e.Tell(s.now, r, c.subject, c.text, "ann")
	case "raise": // RUN: [tokens=N] [usd=X]
		return e.Resume(s.now, r, "ann", runs.Limits{Tokens: c.usage().InputTokens, USD: c.usage().USD})
	case "beat": // TASK [end=OFFSET] [pending=true] [unnamed=true] [LOG]
		a := s.attempt(c)
		if c.options["unnamed"] != "" {
			a.claim.Assignment = wire.Assignment{}
		}
		end, _ := strconv.ParseInt(c.options["end"], 10, 64)
		valid, known, paused := e.Beat(s.now, a.from, wire.Beat{Claim: a.claim, Log: []byte(c.text), LogEnd: end, Pending: c.options["pending"] != ""})
		s.say("valid=%t known=%t", valid, known)
		if paused {
			s.say("yield")
		}
	case "advance": // DURATION
		s.advance(s.duration(c.subject))
	case "outage": // DURATION, in which no timer fires
		s.now = s.now.Add(s.duration(c.subject))
	case "renew":
		e.RenewLeases(s.now)
	case "answer": // QUESTION TEXT
		return e.Reply(s.now, r, engine.Reply{Question: c.subject, Actor: "ann", Text: c.text})
	case "approve", "reject": // QUESTION [NOTE]
		return e.Reply(s.now, r, engine.Reply{Question: c.subject, Actor: "ann", Approve: new(c.verb == "approve"), Note: c.text})
	case "signal": // NAME [key=KEY] [TEXT]
		signal := engine.Signal{Name: c.subject, Actor: "ann", Signal: runs.Signal{Key: c.options["key"]}}
		if c.text != "" {
			signal.Text = &c.text
		}
		return e.Signal(s.now, r, signal)
	case "budget": // NAME [tokens=N] [usd=X] [per=day] [zone=ZONE] [team=LABEL], with no cap to remove it
		return s.budget(c)
	case "cancel": // [STEP]
		return e.Cancel(s.now, r, c.subject, "ann")
	case "pause":
		return e.Pause(s.now, r, "ann", "")
	case "resume":
		return e.Resume(s.now, r, "ann", runs.Limits{})
	case "restart": // server|local [dormant=RUN]
		if s.dormant = c.options["dormant"]; c.subject == "server" {
			s.locals = nil
		}
		s.engine = s.replay()
	case "locals": // are [RUN=EXECUTOR]...
		s.locals = c.options
		e.SetLocals(s.now, s.locals)
	case "restore":
		s.restore()
	case "slots": // N
		s.slots, _ = strconv.Atoi(c.subject)
	case "sick": // x1 [FAULT]
		s.sick = c.text
	case "sweep":
		e.Scheduler().Sweep()
	case "lose-blobs":
		clear(s.blobs)
	case "damage": // the second line of the stored ledger
		s.lines[s.current][1] = append([]byte(" "), s.lines[s.current][1]...)
	default:
		return s.query(c)
	}
	return nil
}

func (s *script) budget(c command) error {
	b := ledger.PeriodBudget{Name: c.subject, Per: ledger.Period(cmp.Or(c.options["per"], "day")), Zone: c.options["zone"], Tokens: c.usage().InputTokens, USD: c.usage().USD}
	if team := c.options["team"]; team != "" {
		b.Labels = map[string]string{"team": team}
	}
	if len(c.options) == 0 {
		s.engine.RemoveBudget(s.now, b.Name)
		return s.system.RemoveBudget(s.now, b.Name, "ann")
	}
	b, changed, err := s.system.SetBudget(s.now, b, "ann")
	if changed {
		s.engine.SetBudgets(s.now, s.system.Spent, b)
	}
	return err
}

func (s *script) query(c command) error {
	r := s.engine.Run(s.target)
	switch c.verb {
	case "status":
		s.results = showRun(s.engine.View(r, true))
	case "questions":
		open, err := viewtest.Questions(s.engine, nil, s.blobs)
		if err != nil {
			return err
		}
		for _, q := range open {
			s.say("%s", showQuestion(q))
		}
	case "output": // [STEP]
		output, err := r.Output(c.subject)
		if err != nil {
			return err
		}
		var whole bytes.Buffer
		err = ledger.Source{Items: output.Items, Blob: func(w io.Writer, v *ledger.Value) error {
			data, err := s.blobs.Get(output.BlobOwner, v)
			_, _ = w.Write(data)
			return err
		}}.Write(&whole, output.Value)
		if err != nil {
			return err
		}
		s.say("%s", showRaw(whole.Bytes()))
	case "logs": // STEP
		logs, _, err := r.Logs(c.subject)
		for _, l := range logs {
			s.say("#%d %q", l.Attempt, l.Text)
		}
		return err
	case "budgets":
		for _, b := range s.engine.Budgets(s.now) {
			s.say("%s spent=%s reserved=%s waiting=%d resets=%s", b.Name, showJSON(b.Spent), showJSON(b.Reserved), b.Waiting, showTime(b.Resets))
		}
	case "backlog":
		s.say("ready=%s timer=%s", showJSON(s.engine.Scheduler().Backlog()), cmp.Or(showTime(s.engine.Due()), "none"))
	default:
		s.t.Fatalf("unknown command %q", c.verb)
	}
	return nil
}

func (s *script) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	expect.NoError(s.t, err)
	return d
}

// attempt returns the claim that c names, whether or not it has been granted.
func (s *script) attempt(c command) attempt {
	name, number, _ := strings.Cut(c.subject, "#")
	offer, ok := s.offers[s.target+name]
	if !ok {
		s.t.Fatalf("%s %s: it was never offered", c.verb, c.subject)
	}
	if number != "" {
		offer.Assignment.Attempt, _ = strconv.Atoi(number)
	}
	a := attempt{wire.Sender{Role: engine.RoleOf(offer.Role), Executor: "x1"}, wire.Claim{Assignment: offer.Assignment, Nonce: "n1"}}
	if n, granted := offer.Assignment.Attempt, s.granted[s.target+name]; n <= len(granted) {
		a = granted[n-1]
	}
	a.from.Executor, a.from.Role = cmp.Or(c.options["by"], a.from.Executor), cmp.Or(c.options["role"], a.from.Role)
	a.claim.Nonce = cmp.Or(c.options["nonce"], a.claim.Nonce)
	return a
}

func (s *script) ungranted(a attempt) bool {
	id := a.claim.Assignment.Task
	return a.claim.Assignment.Attempt > len(s.granted[id.Run+s.taskName(id)])
}

func (s *script) claim(c command) *bus.Task {
	a := s.attempt(c)
	grant := s.engine.Claim(s.now, a.from, a.claim)
	task := grant.Task
	switch {
	case grant.Closed:
		s.say("no grant: %s is closed", a.from.Executor)
	case task == nil:
		s.say("no grant")
	case s.ungranted(a):
		key := s.target + s.taskName(a.claim.Assignment.Task)
		s.granted[key] = append(s.granted[key], a)
	}
	return task
}

// claimed is attempt, but claims the latest offer first if nobody has, which keeps scripts short.
func (s *script) claimed(c command) attempt {
	if !strings.Contains(c.subject, "#") && s.ungranted(s.attempt(c)) {
		s.claim(c)
	}
	return s.attempt(c)
}

func (s *script) report(c command) {
	a := s.claimed(c)
	r := wire.Report{
		Claim: a.claim, Outcome: outcomes[c.verb], Output: json.RawMessage(c.text), Question: c.text, Error: c.text,
		Permanent: c.options["permanent"] != "", Backoff: s.duration(cmp.Or(c.options["backoff"], "0s")), Log: c.options["log"],
	}
	r.Usage, r.Approval = c.usage(), c.options["approval"] != ""
	if tokens := c.amount("unconfirmed").Tokens; tokens > 0 { // its first call, whose record went unanswered
		r.Unconfirmed = []wire.Paid{{Seq: 1, Settles: 1, Model: &bus.ModelCall{Name: "m", Usage: ledger.Usage{InputTokens: tokens}}}}
	}
	if r.Outcome == wire.Delegated {
		expect.NoError(s.t, json.Unmarshal([]byte(c.text), &r.Subtasks))
	}
	r.Awaits, r.Midway = wire.Awaited(c.options["awaits"]), c.options["midway"] != ""
	r.Next, r.Unstarted = c.options["next"], c.options["unstarted"] != ""
	held := s.engine.Holds(a.from, a.claim)
	if !s.engine.Report(s.now, a.from, engine.Check(r)) {
		s.say("unknown attempt")
	}
	next := s.engine.Relay(s.now, a.from, r, held)
	if next.PassTo != "" {
		s.say("pass the slot to %s", next.PassTo)
	}
	if next.Task == nil {
		return
	}
	s.showBatch()
	s.say("grant %s%s#%d", s.prefix(next.ID.Run), s.taskName(next.ID), next.Task.Attempt)
	a.claim = wire.Claim{Assignment: wire.Assignment{Task: next.ID, Attempt: next.Task.Attempt}, Nonce: r.Next}
	if key := next.ID.Run + s.taskName(next.ID); s.ungranted(a) {
		s.offers[key], s.granted[key] = wire.Offer{Role: a.from.Role, Assignment: a.claim.Assignment}, append(s.granted[key], a)
	}
}

func (c command) usage() (u ledger.Usage) {
	u.InputTokens, _ = strconv.ParseInt(c.options["tokens"], 10, 64)
	u.USD, _ = strconv.ParseFloat(c.options["usd"], 64)
	return u
}

func (c command) amount(option string) ledger.Amount {
	n, _ := strconv.ParseInt(c.options[option], 10, 64)
	return ledger.Amount{Tokens: n, USD: float64(n)}
}

// update makes one of a running attempt's calls:
//
//	record TASK seq=N [tokens=N] [usd=X] [settles=N] [tool=NAME] [CHECKPOINT]
//	permit TASK [unpriced=true] [reserve=N least=N enough=N [most=N]], where a token costs a dollar
//	throttle TASK for=DURATION WORDS
//	listen TASK [heard=N]
func (s *script) update(c command) {
	a := s.claimed(c)
	u, err := engine.CheckUpdate(wire.Update{Claim: a.claim, Call: c.call()})
	if err != nil {
		s.say("unfit: %v", err)
	} else if reply := showJSON(s.engine.Update(s.now, a.from, u)); reply != "{}" || c.verb != "record" {
		s.say("reply %s", reply)
	}
}

func (c command) call() wire.Call {
	switch c.verb {
	case "permit":
		p := wire.Permit{Gate: bus.Gate{Name: "m", Priced: c.options["unpriced"] == ""}, IfOpen: true}
		p.Reservation, _ = strconv.Atoi(c.options["reserve"])
		p.Estimate = bus.Estimate{Least: c.amount("least"), Enough: c.amount("enough"), Most: cmp.Or(c.amount("most"), bus.Unbounded)}
		return p
	case "throttle":
		d, _ := time.ParseDuration(c.options["for"])
		return wire.Throttle{For: d, Why: c.text}
	case "listen":
		heard, _ := strconv.Atoi(c.options["heard"])
		return wire.Listen{Heard: heard}
	}
	var r wire.Record
	r.Seq, _ = strconv.Atoi(c.options["seq"])
	r.Settles, _ = strconv.Atoi(c.options["settles"])
	if c.usage() != (ledger.Usage{}) {
		r.Model = &bus.ModelCall{Name: "m", Usage: c.usage()}
	}
	if name := c.options["tool"]; name != "" {
		r.Tool = &bus.ToolCall{Name: name, Outcome: "ok"}
	}
	if c.text != "" {
		r.Checkpoint = json.RawMessage(c.text)
	}
	return r
}

func (s *script) showTask(t *bus.Task) string {
	if s.keys[t.Key] == 0 {
		s.keys[t.Key] = len(s.keys) + 1
	}
	w := words{"role=" + t.Role}
	w.add("key=k", s.keys[t.Key])
	w.add("round=", t.Round)
	w.add("goal=", t.Goal)
	w.add("prompt=", t.Prompt)
	w.add("script=", t.Script)
	w.add("input=", showRaw(t.Input))
	w.add("item=", showRaw(t.Item))
	w.add("previous=", showRaw(t.Previous))
	for _, field := range []struct {
		name  string
		value any
	}{{"env", t.Env}, {"needs", t.Needs}, {"acceptance", t.Acceptance}, {"feedback", t.Feedback}, {"answers", t.Answers}, {"review", t.Review},
		{"checkpoints", t.Checkpoints}, {"delegations", t.Delegations}, {"consult", t.Consult}} {
		if text := showJSON(field.value); text != "null" && text != "[]" {
			w.add(field.name+"=", showRaw([]byte(text)))
		}
	}
	return w.String()
}
