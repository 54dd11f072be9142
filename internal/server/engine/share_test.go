package engine_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// costly is true, and too much for a first try.
const costly = `lists.range(20000).all(n, n >= 0)`

// newSmallHost has room for about 50 events of one tree in a batch.
func newSmallHost(t *testing.T) *host {
	h := newHost(t)
	h.share = 5000
	h.engine = h.replay()
	return h
}

func (h *host) status(id string) runs.Status { return h.engine.Run(id).Outline().Status }

// drain commits until nothing is left, and returns the events of each batch.
func (h *host) drain() (batches [][]ledger.Event) {
	for h.engine.HasWork() {
		_, events := h.commit()
		batches = append(batches, events)
	}
	return batches
}

func largest(batches [][]ledger.Event) (most int) {
	for _, events := range batches {
		most = max(most, len(events))
	}
	return most
}

func count(events []ledger.Event, kind ledger.Type) int {
	return len(slices.DeleteFunc(slices.Clone(events), func(e ledger.Event) bool { return e.Type != kind }))
}

func TestHeavyTreesShareEachBatchAndLetASmallRunBy(t *testing.T) {
	for name, step := range map[string]string{
		"conditions": `if: "${{ item < 0 }}", role: w`,
		"children":   `plan: {steps: [{id: x, for_each: [1, 2, 3], if: "${{ item < 0 }}", role: w}]}`,
	} {
		t.Run(name, func(t *testing.T) {
			h := newSmallHost(t)
			var heavy []string
			for range 5 {
				heavy = append(heavy, h.submit(`steps: [{id: a, for_each: "${{ lists.range(100) }}", `+step+`}]`))
			}
			h.commit()
			h.commit()
			small := h.submit(`steps: [{id: a, role: w}]`)
			if _, events := h.commit(); !slices.ContainsFunc(events, func(e ledger.Event) bool { return e.Run == small && e.Type == ledger.StepAssigned }) {
				t.Error("the small run was not assigned in its first batch")
			}
			if most := largest(h.drain()); most > 120 {
				t.Errorf("a batch has %d events", most)
			}
			for _, id := range heavy {
				expect.Equal(t, h.status(id), runs.Succeeded)
			}
		})
	}
}

func TestAPostponedRunSaysSoAndCarriesOnByItself(t *testing.T) {
	for name, disturb := range map[string]func(*host, *engine.Run){
		"alone":    func(*host, *engine.Run) {},
		"takeover": func(h *host, _ *engine.Run) { h.engine = h.replay() },
		"pause": func(h *host, r *engine.Run) {
			expect.NoError(h.t, h.engine.Pause(h.now, r, "ann", ""))
			h.drain()
			expect.NoError(h.t, h.engine.Resume(h.now, r, "ann", runs.Limits{}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newSmallHost(t)
			// A condition that holds is no event, so most batches are empty.
			r := h.engine.Run(h.submit(`steps: [{id: a, for_each: "${{ lists.range(200) }}", if: "${{ lists.range(50).all(n, item + n >= 0) }}", role: w}]`))
			for range 4 {
				h.commit()
			}
			if last := h.engine.View(r, true).Steps[200]; last.Status != runs.Pending || !strings.Contains(last.WaitingFor, "to be evaluated") {
				t.Errorf("the last item is %s, and waits for %q", last.Status, last.WaitingFor)
			}
			disturb(h, r)
			h.drain()
			expect.Equal(t, h.engine.Scheduler().Backlog()["w"], 200)
			expect.Equal(t, h.engine.Postponing(), false)
		})
	}
}

func TestWhatIsCostlyIsLeftToAJob(t *testing.T) {
	for source, want := range map[string]ledger.Type{
		`steps: [{id: a, role: w, if: "${{ COSTLY }}"}]`:                                                     ledger.StepAssigned,
		`steps: [{id: a, role: w, for_each: "${{ [COSTLY] }}"}]`:                                             ledger.StepExpanded,
		`steps: [{id: a, ask: "${{ COSTLY }}?"}]`:                                                            ledger.QuestionAsked,
		`steps: [{id: a, plan: {inputs: {n: {}}, steps: []}, input: {n: "${{ COSTLY }}"}}]`:                  ledger.ChildStarted,
		`steps: [{id: a, plan: "${{ 'steps: []' }}", allow_roles: []}]`:                                      ledger.ChildStarted,
		`{steps: [], output: "${{ COSTLY }}"}`:                                                               ledger.RunSucceeded,
		`steps: [{id: a, role: w, if: "${{ lists.range(3000).all(a, lists.range(3000).all(b, b >= 0)) }}"}]`: ledger.StepFailed,
		`steps: [{id: a, role: w, if: "${{ lists.range(50).all(n, !'a'.matches('(a|b){1000}')) }}"}]`:        ledger.StepAssigned,
		// This one is costly only to compile.
		`steps: [{id: a, role: w, if: "${{ true` + strings.Repeat(" || 1 > 2", 1000) + ` }}"}]`: ledger.StepAssigned,
		// No one of these is costly.
		`steps: [{id: a, ask: "` + strings.Repeat("${{ lists.range(1000).all(n, n >= 0) }}", 40) + `"}]`: ledger.QuestionAsked,
	} {
		h := newHost(t)
		h.slowJobs = true
		h.submit(strings.ReplaceAll(source, "COSTLY", costly))
		_, before := h.commit()
		if len(before) != 1 || !h.doJobs(h.engine) {
			t.Errorf("%.100s: %d events come before any job", source, len(before))
		}
		if _, after := h.commit(); count(after, want) == 0 {
			t.Errorf("%.100s: the job led to no %s", source, want)
		}
	}
}

func TestASearchOfALongListNeedsNoJobForEachItem(t *testing.T) {
	h := newHost(t)
	h.slowJobs = true
	known := make([]int, 50_000)
	for i := range known {
		known[i] = -i
	}
	id := h.submit(fmt.Sprintf(`{"inputs": {"known": {"default": %s}}, "steps": [
		{"id": "a", "role": "w", "for_each": "${{ lists.range(500) }}", "if": "${{ double(item) in inputs.known }}"}]}`, showJSON(known)))
	jobs, batches := 0, 0
	for ; h.engine.HasWork(); batches++ {
		if h.doJobs(h.engine) {
			jobs++
		}
		h.commit()
	}
	if steps := h.engine.View(h.engine.Run(id), true).Steps; jobs > 1 || batches > 4 || steps[1].Status != runs.Queued || steps[500].Status != runs.Skipped {
		t.Errorf("%d jobs and %d batches left the first item %s, and the last %s", jobs, batches, steps[1].Status, steps[500].Status)
	}
}

func TestATaskThatIsCostlyToEvaluateIsOfferedAgainAfterItsJob(t *testing.T) {
	h := newHost(t)
	h.slowJobs = true
	h.submit(`steps: [{id: a, role: w, for_each: [1, 2], input: "${{ ` + costly + ` ? item : 0 }}"}]`)
	from := wire.Sender{Role: "w", Executor: "x1"}
	batch, _ := h.commit()
	for _, want := range []string{"1", "2"} {
		claim := wire.Claim{Assignment: batch.Offers[0].Assignment, Nonce: "n" + want}
		if want == "1" && h.engine.Claim(h.now, from, wire.Claim{Assignment: claim.Assignment, Nonce: "early"}).Task != nil {
			t.Fatal("the task was evaluated during its claim")
		}
		if want == "2" {
			expect.Equal(t, h.engine.Claim(h.now, from, wire.Claim{Assignment: batch.Offers[1].Assignment, Nonce: "early"}).Task == nil, true)
		}
		if batch, _ = h.commit(); len(batch.Offers) > 0 || !h.doJobs(h.engine) {
			t.Fatalf("there is no job, or offers are made meanwhile: %v", batch.Offers)
		}
		batch, _ = h.commit()
		claim.Assignment = batch.Offers[0].Assignment
		for _, e := range []func() *engine.Engine{func() *engine.Engine { return h.engine }, func() *engine.Engine { h.commit(); return h.replay() }} {
			if task := e().Claim(h.now, from, claim).Task; task == nil || string(task.Input) != want {
				t.Fatalf("item %s is granted as %v", want, task)
			}
		}
	}
}

func TestAChildsOutputIsCheckedByAJobIfNeedBe(t *testing.T) {
	h := newHost(t)
	h.slowJobs = true
	numbers, _ := json.Marshal(make([]int, 30_000))
	id := h.submit(fmt.Sprintf(`{"steps": [{"id": "a", "retries": 0, "output": {"items": {"minimum": 1}}, "plan": {"steps": [], "output": %s}}]}`, numbers))
	if h.commit(); h.status(id) != runs.Running {
		t.Fatalf("the run is %s before any job", h.status(id))
	}
	h.slowJobs = false
	h.drain()
	if err := h.engine.Run(id).Outline().Error; !strings.Contains(err, "at /0: minimum") {
		t.Errorf("the run's error is %q", err)
	}
}

func TestManyTimersFireOverSeveralTicks(t *testing.T) {
	h := newSmallHost(t)
	id := h.submit(`steps: [{id: a, for_each: "${{ lists.range(300) }}", ask: "Well?", questions: {timeout: 1s}}]`)
	h.drain()
	h.now = h.now.Add(time.Minute)
	for !h.engine.Due().IsZero() {
		h.engine.Tick(h.now)
		if most := largest(h.drain()); most > 120 {
			t.Fatalf("one tick led to %d events", most)
		}
	}
	expect.Equal(t, h.status(id), runs.Failed)
}

func TestAWideFanIsStoppedOverSeveralBatches(t *testing.T) {
	const fan = `{id: a, role: w, for_each: "${{ lists.range(300) }}"}`
	cancel := func(step string) func(*host, *engine.Run) {
		return func(h *host, r *engine.Run) {
			if err := h.engine.Cancel(h.now, r, step, "ann"); !errors.Is(err, engine.ErrStopping) {
				h.t.Errorf("a cancel that is not over is answered with %v", err)
			}
		}
	}
	for name, tc := range map[string]struct {
		source   string
		stop     func(*host, *engine.Run)
		takeover bool
		want     runs.Status
	}{
		"cancel":              {`steps: [` + fan + `]`, cancel(""), false, runs.Cancelled},
		"cancel and takeover": {`steps: [` + fan + `]`, cancel(""), true, runs.Cancelled},
		"cancel of the step":  {`steps: [` + fan + `]`, cancel("a"), false, runs.Failed},
		"in a child":          {`steps: [{id: p, plan: {steps: [` + fan + `]}}]`, cancel(""), true, runs.Cancelled},
		"of children":         {`steps: [{id: a, for_each: "${{ lists.range(100) }}", plan: {steps: [{id: x, role: w}]}}]`, cancel(""), true, runs.Cancelled},
		"timeout":             {`{limits: {timeout: 1s}, steps: [` + fan + `]}`, func(h *host, _ *engine.Run) { h.advance(time.Second) }, true, runs.Failed},
		"timeout of a child":  {`steps: [{id: p, timeout: 1s, retries: 0, plan: {steps: [` + fan + `]}}]`, func(h *host, _ *engine.Run) { h.advance(time.Second) }, true, runs.Failed},
		"fail_fast": {
			`{fail_fast: true, steps: [` + fan + `]}`,
			func(h *host, r *engine.Run) { _ = h.engine.Cancel(h.now, r, "a[7]", "ann") }, true, runs.Failed,
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newSmallHost(t)
			id := h.submit(tc.source)
			h.drain()
			from, last := wire.Sender{Role: "w", Executor: "x1"}, h.runs[len(h.runs)-1]
			claim := wire.Claim{Assignment: wire.Assignment{Task: wire.TaskID{Run: last}, Attempt: 1}, Nonce: "n"}
			if name != "of children" {
				claim.Assignment.Task.Item = 300
			}
			expect.Equal(t, h.engine.Claim(h.now, from, claim).Task != nil, true)
			h.commit()

			tc.stop(h, h.engine.Run(id))
			_, first := h.commit()
			if tc.takeover {
				h.engine = h.replay()
			}
			if name != "cancel of the step" {
				h.engine.Report(h.now, from, engine.Check(wire.Report{Claim: claim, Outcome: wire.Succeeded}))
			}
			batches := append(h.drain(), first)
			if succeeded := count(slices.Concat(batches...), ledger.StepSucceeded); succeeded > 0 || largest(batches) > 120 {
				t.Errorf("%d steps succeeded after the stop, and a batch has %d events", succeeded, largest(batches))
			}
			expect.Equal(t, h.status(id), tc.want)
			expect.Equal(t, h.allEnded() && len(h.engine.Scheduler().Backlog()) == 0 && h.engine.Due().IsZero(), true)
		})
	}
}

func TestACancelDoesNotWaitForAJob(t *testing.T) {
	h := newSmallHost(t)
	h.slowJobs = true
	id := h.submit(`steps: [{id: a, role: w, for_each: "${{ lists.range(300) }}", if: "${{ item >= 0 && ` + costly + ` }}"}]`)
	for range 3 {
		h.commit()
	}
	h.doJobs(h.engine)
	jobs := h.engine.Jobs()
	expect.Equal(t, len(jobs), 1)
	for tries := 0; errors.Is(h.engine.Cancel(h.now, h.engine.Run(id), "", "ann"), engine.ErrStopping) && tries < 20; tries++ {
		h.commit()
	}
	expect.Equal(t, h.status(id), runs.Cancelled)

	jobs[0].Do()
	h.engine.Finish(h.now, jobs[0])
	h.drain()
	expect.Equal(t, h.engine.Postponing(), false)
}

func TestAChildThatItsParentMissedIsStillChecked(t *testing.T) {
	h := newHost(t)
	id := h.submit(`steps: [{id: a, retries: 0, output: {type: string}, plan: {steps: [], output: 1}}]`)
	h.drain()
	h.lines[id] = h.lines[id][:2] // as a salvage may leave it
	if run := h.replay().Run(id).Outline(); run.Status != runs.Failed || !strings.Contains(run.Error, "doesn't fit its schema") {
		t.Errorf("the run is %s: %s", run.Status, run.Error)
	}
}

func TestALocalRunWhoseProcessDiesDuringItsDraftIsPaused(t *testing.T) {
	h := newHost(t)
	p := expect.Must(plan.Parse("plan.yaml", []byte(`steps: [{id: a, role: w}]`)))
	h.engine.SetLocals(h.now, map[string]string{"r1": "me"})
	draft := h.engine.Draft(h.now, engine.Submission{ID: "r1", Parsed: p, Stored: p.Stored(), Bound: []byte("{}")})
	draft.Write()
	h.engine.SetLocals(h.now, nil)
	expect.Equal(t, expect.Must(h.engine.Start(h.now, draft)).Outline().Reason, engine.Interrupted)
}
