package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/internal/testing/sim/randplan"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

var seeds = flag.Uint64("seeds", optional.Seeds, "how many random histories to try")

// TestRandomHistories injects faults, heals them, and demands that every run
// ends. To repeat one history, use -run 'TestRandomHistories/^SEED$'.
func TestRandomHistories(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { simulate(t, seed) })
	}
}

func TestSameInputsGiveSameBatches(t *testing.T) {
	for seed := range *seeds / 8 {
		if first, second := simulate(t, seed), simulate(t, seed); !slices.Equal(first, second) {
			t.Fatalf("seed %d gave two different histories", seed)
		}
	}
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// simulation plays unreliable executors, a lossy queue and careless people. What
// it expects of each input it takes from the audit, never from the engine.
type simulation struct {
	*host
	returned  []wire.Offer // by an executor that was closed
	rand      *rand.Rand
	faulty    bool
	queue     []wire.Offer
	attempts  []attempt
	grants    map[string]string // by nonce
	questions []ledger.Event
	batches   []string
}

// simulate returns every batch of the seed's history.
func simulate(t *testing.T, seed uint64) []string {
	s := &simulation{host: newHost(t), rand: rand.New(rand.NewPCG(seed, 0)), faulty: true, grants: map[string]string{}}
	s.slots = pick(s.rand, 1, 2, 16)
	for range pick(s.rand, 1, 1, 2) {
		s.submit(randplan.New(s.rand, false))
		s.settle()
	}
	for range 10 + s.rand.IntN(150) {
		if !s.allEnded() {
			s.disturb()
		}
	}
	s.heal()
	return s.batches
}

func (s *simulation) require(holds bool, format string, args ...any) {
	s.t.Helper()
	if !holds {
		for _, id := range s.runs {
			s.t.Log(s.history(id))
		}
		s.t.Fatalf(format, args...)
	}
}

func (s *simulation) oneIn(n int) bool { return s.faulty && s.rand.IntN(n) == 0 }

func (s *simulation) disturb() {
	switch n := s.rand.IntN(100); {
	case n < 30 && len(s.queue) > 0:
		s.claim(s.rand.IntN(len(s.queue)))
	case n < 38 && len(s.attempts) > 0:
		s.update(recent(s.rand, s.attempts))
	case n < 62 && len(s.attempts) > 0:
		s.report(recent(s.rand, s.attempts))
	case n < 68 && len(s.attempts) > 0:
		s.beatAndReclaim(recent(s.rand, s.attempts))
	case n < 80 && len(s.questions) > 0:
		s.reply(recent(s.rand, s.questions))
	case n < 90:
		s.advance(pick(s.rand, time.Second, time.Second, 7*time.Second, lease))
		s.settle()
	case n < 93:
		s.restart()
	case n < 95:
		s.queue = nil
		s.engine.Scheduler().Sweep()
		s.settle()
	default:
		s.order()
	}
}

// recent favours the end of a list, where the entries that are still valid are.
func recent[T any](r *rand.Rand, list []T) T {
	return pick(r, list[max(0, len(list)-pick(r, 1, 3, len(list))):]...)
}

// settle commits, and checks what the views say against the ledger.
func (s *simulation) settle() []ledger.Event {
	batch, events := s.commit()
	s.require(len(batch.SetAside) == 0, "%v", batch.SetAside)
	s.batches = append(s.batches, fmt.Sprint(batch.Offers, batch.Revoked, showJSON(batch.Ended)))
	for _, entry := range batch.Entries {
		s.batches = append(s.batches, fmt.Sprintf("%s", entry.Lines))
	}
	s.queue = slices.Concat(s.queue, batch.Offers, s.offersAlone(batch.Nudged...))
	for _, e := range events {
		if e.Type == ledger.QuestionAsked {
			s.questions = append(s.questions, e)
		}
	}
	for _, id := range s.runs {
		r, a := s.engine.Run(id), s.audits[id]
		if a.Sealed && !slices.ContainsFunc(batch.Entries, func(e store.Entry) bool { return e.Run == id }) {
			continue
		}
		view := s.engine.View(r, true)
		s.require(view.Usage == s.audits.Usage(id), "run %s shows %v, and its tree's events come to %v", id, view.Usage, s.audits.Usage(id))
		err := a.CheckView(view, s.questionsOf(s.engine, r))
		s.require(err == nil, "run %s: %v", id, err)
		err = s.polls.Check(s.engine, r)
		s.require(err == nil, "run %s: %v", id, err)
	}
	return events
}

// give feeds the engine an input. Now and then a fresh replay gets it too, and
// must show, answer and decide the same.
func give[T any](s *simulation, input func(*engine.Engine) T) (T, []ledger.Event) {
	if !s.oneIn(8) {
		return input(s.engine), s.settle()
	}
	twin := s.twin()
	answer, twinAnswer := input(s.engine), input(twin)
	s.require(showJSON(answer) == showJSON(twinAnswer), "the engine answers %v, and a replay %v", answer, twinAnswer)
	events := s.settle()
	want, got := s.decisions(events), s.decisions(s.decode(s.flush(twin)))
	if slices.Contains(want, "admits a child") || slices.Contains(got, "admits a child") {
		return answer, events // all the rest may hang on the order of admission
	}
	s.require(slices.Equal(got, want), "the engine decides %q, and a replay %q", want, got)
	return answer, events
}

func (s *simulation) twin() *engine.Engine {
	twin := s.replay()
	s.require(len(s.flush(twin).Entries) == 0, "a replay finds more to decide")
	want, got := s.views(s.engine), s.views(twin)
	s.require(got == want, "the engine shows\n%s\nand a replay\n%s", want, got)
	return twin
}

// decisions leaves out who is admitted first. The end of a backoff is no event,
// so a replay can't know the retry's place among the tasks that wait for room.
func (s *simulation) decisions(events []ledger.Event) (lines []string) {
	for _, e := range events {
		switch {
		case e.Type == ledger.StepAssigned || e.Type == ledger.ReviewAssigned || e.Type == ledger.ConsultAssigned:
			lines = append(lines, "assigned")
		case e.Type == ledger.ChildStarted && e.Data.Reason == "plan":
			lines = append(lines, "admits a child")
		default:
			lines = append(lines, showEvent(e)+e.Data.Digest)
		}
	}
	return lines
}

func (s *simulation) restart() {
	if s.oneIn(2) {
		// A crash before the commit: this decision was never acknowledged, and must leave no trace.
		_ = s.engine.Cancel(s.now, s.engine.Run(s.runs[0]), "", "ann")
	}
	s.now = s.now.Add(pick(s.rand, 0, time.Second, 2*lease))
	if s.oneIn(3) {
		s.restore() // the queue keeps its offers, which must now be refused
	} else {
		s.engine, s.queue = s.replay(), nil
	}
	for _, e := range s.settle() {
		s.require(e.Type != ledger.AttemptLost, "a takeover gave %s no lease", e.Step)
	}
}

func (s *simulation) task(id wire.TaskID) *audit.Task { return s.audits[id.Run].Tasks[s.taskName(id)] }

func (s *simulation) valid(a attempt) bool {
	return s.task(a.claim.Assignment.Task).Claim == a.claim.Nonce
}

func (s *simulation) claim(i int) {
	offer := s.queue[i]
	if !s.oneIn(6) {
		s.queue = slices.Delete(s.queue, i, i+1)
	}
	id := offer.Assignment.Task
	a := attempt{
		wire.Sender{Role: offer.Role, Executor: s.claimant()},
		wire.Claim{Assignment: offer.Assignment, Nonce: fmt.Sprint("n", len(s.batches))},
	}
	t, run := s.task(id), s.audits[id.Run]
	open := t.Queued && !run.Paused && offer.Assignment.Attempt == t.Attempts+1 && s.hasRoom(a.from.Executor, t)
	halts := open && s.audits.Reached(id.Run) != audit.Limit{}
	grant, events := give(s, func(e *engine.Engine) wire.Grant { return e.Claim(s.now, a.from, a.claim) })
	if halts {
		s.require(grant.Task == nil && run.Paused && s.audits[s.engine.Run(id.Run).Root()].Paused, "claim %v at a limit didn't pause its tree", a)
		return
	}
	s.require((grant.Task != nil) == open && s.valid(a) == open && open == (len(events) > 0), "claim %v: open is %t", a, open)
	if !open {
		if grant.Closed {
			s.returned = append(s.returned, offer)
		}
		return
	}
	s.attempts, s.grants[a.claim.Nonce] = append(s.attempts, a), showJSON(grant)
	err := run.CheckTask(grant.Task)
	s.require(err == nil, "%v", err)
}

// claimant is not x1 while that may be reserved, which only the scheduler knows, and a replay doesn't.
func (s *simulation) claimant() string {
	if s.anyTask(func(t *audit.Task) bool { return t.Queued && t.Alone() }) {
		return pick(s.rand, "x2", "x3")
	}
	return pick(s.rand, "x1", "x2")
}

func (s *simulation) hasRoom(executor string, next *audit.Task) bool {
	return !s.anyTask(func(t *audit.Task) bool {
		return t.Claim != "" && t.Executor == executor && (t.Alone() || next.Alone())
	})
}

func (s *simulation) anyTask(is func(*audit.Task) bool) bool {
	return slices.ContainsFunc(s.runs, func(id string) bool { return slices.ContainsFunc(slices.Collect(maps.Values(s.audits[id].Tasks)), is) })
}

// forge now and then turns a claim into one that was never granted.
func (s *simulation) forge(a attempt) (_ attempt, valid bool) {
	switch {
	case s.oneIn(30):
		a.from.Executor = "stranger"
	case s.oneIn(25):
		a.claim.Nonce = "other"
	default:
		return a, s.valid(a)
	}
	return a, false
}

func (s *simulation) result(a attempt) wire.Report {
	r := wire.Report{
		Claim: a.claim, Outcome: wire.Succeeded, Output: json.RawMessage(strconv.Quote(a.claim.Nonce)), Question: "Why?",
		Backoff: time.Duration(s.rand.Int64N(int64(5 * time.Second))), Usage: ledger.Usage{InputTokens: 1, USD: 0.25},
	}
	switch {
	case s.oneIn(3):
		r.Outcome, r.Permanent = pick(s.rand, wire.Failed, wire.Failed, wire.Asked, wire.Released, wire.Sick, wire.Lost), s.oneIn(8)
		r.Unstarted = s.oneIn(2)
	case s.oneIn(10):
		r.Outcome, r.Subtasks = wire.Delegated, []bus.Subtask{{Role: "red", Prompt: "Help"}, {Role: pick(s.rand, "blue", "blue", "green")}}[:1+s.rand.IntN(2)]
	case s.oneIn(12):
		r.Outcome, r.Approval, r.Error = pick(s.rand, wire.Asked, wire.Asked, wire.Suspended), s.oneIn(2), "No credit"
	case s.oneIn(9):
		r.Output = pick(s.rand, []byte("7"), []byte("{"))
	case a.claim.Assignment.Task.Review > 0:
		r.Output = fmt.Appendf(nil, `{"approved":%t,"findings":[{"text":%s}]}`, !s.oneIn(2), r.Output)
	case s.oneIn(60):
		r.Output = fmt.Appendf(nil, `"%s%*s"`, a.claim.Nonce, ledger.MaxInline, "")
	}
	return r
}

func (s *simulation) report(a attempt) {
	a, valid := s.forge(a)
	result, before := engine.Check(s.result(a)), s.views(s.engine)
	send := func(e *engine.Engine) bool { return e.Report(s.now, a.from, result) }
	known, events := give(s, send)
	s.require(known, "report %v is not acknowledged", a)
	if valid {
		events = within(events, a.claim.Assignment.Task.Run)
		s.require(len(events) > 0 && audit.TaskOf(events[0]) == s.taskName(a.claim.Assignment.Task) && !s.valid(a), "report %v was not taken", a)
		output := events[0].Data.Output
		s.require(output == nil || output.Digest() == ledger.Digest(result.Output), "report %v had another output", a)
	} else {
		counted := slices.ContainsFunc(events, func(e ledger.Event) bool { return e.Type == ledger.UsageLate })
		s.require(onlyStale(events) && (counted || s.views(s.engine) == before), "report %v has no valid claim, and had an effect", a)
	}
	if s.oneIn(3) {
		known, events = give(s, send)
		s.require(known && len(events) == 0, "the resend of report %v is not ignored", a)
	}
}

// within leaves out the events of other runs, and the ends of children that came first.
func within(events []ledger.Event, run string) []ledger.Event {
	return slices.DeleteFunc(events, func(e ledger.Event) bool { return e.Run != run || e.Type == ledger.ChildEnded })
}

// update records a call, perhaps twice, and asks leave for the next.
func (s *simulation) update(a attempt) {
	a, valid := s.forge(a)
	id := a.claim.Assignment.Task
	u := wire.Update{Claim: a.claim, Call: wire.Record{
		Seq: s.task(id).Records + 1, Checkpoint: fmt.Append(nil, len(s.batches)),
		Model: &bus.ModelCall{Name: "m", Usage: ledger.Usage{InputTokens: 1, OutputTokens: 1, USD: 0.5}},
	}}
	send := func(e *engine.Engine) wire.UpdateReply { return e.Update(s.now, a.from, u) }
	reply, events := give(s, send)
	s.require(reply.Revoked != valid && onlyStale(events) != valid, "record %v: valid is %t", a, valid)
	if s.oneIn(3) {
		_, events = give(s, send)
		s.require(len(events) == 0, "the resend of record %v is not ignored", a)
	}
	u.Call = wire.Permit{Gate: bus.Gate{Priced: true}}
	withheld := valid && (s.audits[id.Run].Paused || s.audits.Reached(id.Run) != audit.Limit{})
	reply, _ = give(s, send)
	s.require(reply.Revoked != valid && reply.Paused == withheld && (!withheld || s.audits[id.Run].Paused), "permit %v: %+v", a, reply)
}

func onlyStale(events []ledger.Event) bool {
	return !slices.ContainsFunc(events, func(e ledger.Event) bool { return e.Type != ledger.ReportStale && e.Type != ledger.UsageLate })
}

func (s *simulation) beatAndReclaim(a attempt) {
	a, valid := s.forge(a)
	renewed, events := give(s, func(e *engine.Engine) bool {
		renewed, _, _ := e.Beat(s.now, a.from, wire.Beat{Claim: a.claim})
		return renewed
	})
	s.require(renewed == valid && onlyStale(events), "heartbeat %v: valid is %t", a, valid)
	grant, events := give(s, func(e *engine.Engine) wire.Grant { return e.Claim(s.now, a.from, a.claim) })
	s.require(len(events) == 0 && (showJSON(grant) == s.grants[a.claim.Nonce]) == valid && (grant.Task != nil) == valid,
		"repeated claim %v: valid is %t", a, valid)
}

func (s *simulation) reply(q ledger.Event) {
	reply, approval := engine.Reply{Question: q.Data.Question, Actor: "ann", Text: "this"}, q.Data.Kind == string(runs.KindApproval)
	_, open := s.audits[q.Run].Questions[reply.Question]
	if s.oneIn(8) {
		approval, open = !approval, false
	}
	if approval {
		reply.Approve = new(!s.oneIn(3))
	}
	taken, events := give(s, func(e *engine.Engine) bool { return e.Reply(s.now, e.Run(q.Run), reply) == nil })
	s.require(taken == open && taken == (len(events) > 0), "reply to %s: open is %t", reply.Question, open)
	s.require(!taken || within(events, q.Run)[0].Data.Question == reply.Question, "reply to %s went to another question", reply.Question)
}

func (s *simulation) order() {
	id, n := pick(s.rand, s.runs...), s.rand.IntN(12)
	step := pick(s.rand, append(slices.Sorted(maps.Keys(s.audits[id].Rows)), "none")...)
	refused, events := give(s, func(e *engine.Engine) bool {
		switch r := e.Run(id); {
		case n == 0:
			return e.Cancel(s.now, r, "", "ann") != nil
		case n < 4:
			return e.Cancel(s.now, r, step, "ann") != nil
		case n < 6:
			return e.Pause(s.now, r, "ann", "") != nil
		case n < 9:
			return e.Resume(s.now, r, "ann", runs.Limits{}) != nil
		default:
			return e.Resume(s.now, r, "ann", runs.Limits{Tokens: int64(n), USD: float64(n) / 4}) != nil
		}
	})
	s.require(!refused || len(events) == 0, "a refused order had an effect")
}

// heal stops the faults, on an emptied queue, and demands that all comes to an end.
func (s *simulation) heal() {
	s.faulty, s.queue = false, nil
	s.engine.Scheduler().Sweep()
	s.settle()
	for turns := 0; !s.allEnded(); turns++ {
		s.require(turns < 2000, "the runs go on without end")
		running := slices.IndexFunc(s.attempts, s.valid)
		open := slices.IndexFunc(s.questions, func(q ledger.Event) bool { return s.audits[q.Run].Questions[q.Data.Question].Seq > 0 })
		paused := slices.IndexFunc(s.runs, func(id string) bool { return s.audits[id].Paused && !s.audits[id].Sealed })
		switch {
		case paused >= 0:
			for _, r := range s.engine.Tree(s.engine.Run(s.runs[paused])) {
				_ = s.engine.Resume(s.now, r, "ann", runs.Limits{Tokens: 1 << 20, USD: 1 << 20}) // refused if it has just ended
			}
			s.settle()
		case len(s.queue) > 0:
			s.claim(0)
		case running >= 0:
			s.report(s.attempts[running])
		case len(s.returned) > 0 && !s.anyTask(func(t *audit.Task) bool { return t.Queued && t.Alone() }):
			s.queue, s.returned = s.returned, nil
		case open >= 0:
			s.reply(s.questions[open])
		case s.anyTask(func(t *audit.Task) bool { return t.Queued && t.Alone() }): // its claim was refused
			for _, role := range slices.Sorted(maps.Keys(s.roles)) {
				s.queue = append(s.queue, s.offersAlone(wire.Sender{Role: role, Executor: "x1"})...)
			}
			s.require(len(s.queue) > 0, "a task that must run alone is offered to nobody")
		default:
			// Only a backoff is worth waiting for: a run's timeout would hide a hang.
			due := s.engine.Due()
			s.require(!due.IsZero() && due.Sub(s.now) <= 5*time.Second, "the runs are stuck")
			s.advance(due.Sub(s.now))
			s.settle()
		}
	}
	s.twin()
	s.engine.Scheduler().Sweep()
	s.require(s.engine.Due().IsZero() && len(s.engine.Scheduler().Backlog()) == 0 && len(s.engine.Flush().Offers) == 0, "timers or tasks are left")
	for _, id := range s.runs {
		s.engine.Forget(id)
	}
	s.require(len(s.engine.Runs()) == 0 && !s.engine.HasWork(), "the engine is not empty")
}

func TestAWideFanIsAssignedOverSeveralBatches(t *testing.T) {
	const items = 5000
	h := newHost(t)
	h.submit(`steps: [{id: a, role: w, for_each: [` + strings.Repeat("0,", items-1) + `0]}]`)
	batches, assigned := 0, 0
	for ; h.engine.HasWork(); batches++ {
		_, events := h.commit()
		for _, e := range events {
			if e.Type == ledger.StepAssigned {
				assigned++
			}
		}
	}
	if ready := h.engine.Scheduler().Backlog()["w"]; batches != 3 || assigned != items || ready != items {
		t.Errorf("%d batches assigned %d items, and %d are ready; want 3 batches and %d items", batches, assigned, ready, items)
	}
}
