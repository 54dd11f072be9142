//go:build chaos

package chaos

import (
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// auditor holds the ledgers against what the scripts logged and the clients were told.
type auditor struct {
	*load
	api *client.Client
	// effects are by run.
	effects map[string]map[attemptID]effect
	signer  string
	// starts are the times at which attempts began.
	starts []time.Time

	counts                       map[ledger.Type]int
	lines, steps, blobs, guarded int
}

// auditAll returns the times at which attempts began, in order.
func auditAll(c *cluster, l *load) []time.Time {
	a := &auditor{load: l, api: c.apis[0], effects: map[string]map[attemptID]effect{}, counts: map[ledger.Type]int{}}
	effects := a.readEffects()
	a.checkSystem()
	a.checkListing()
	acknowledged := len(l.taken)
	for id, s := range l.runs {
		if err := a.checkRun(id, s); err != nil {
			c.t.Errorf("run %s (%s): %v", id, s.plan, err)
			a.show(id)
		}
	}
	for question, reply := range l.taken {
		c.t.Errorf("%s was acknowledged for question %s, and is in no ledger", reply, question)
	}

	n := a.counts
	c.t.Logf("%d runs (%d succeeded, %d failed, %d cancelled), %d steps, %d ledger lines, %d blobs; %d submissions were sent again",
		len(l.runs), n[ledger.RunSucceeded], n[ledger.RunFailed], n[ledger.RunCancelled], a.steps, a.lines, a.blobs, l.repeats.Load())
	c.t.Logf("%d attempts, %d effects; %d attempts failed, %d were lost and %d handed back (%d of those two under on_lost ask or fail); %d stale reports",
		n[ledger.StepStarted]+n[ledger.ReviewStarted], effects, n[ledger.AttemptFailed], n[ledger.AttemptLost], n[ledger.AttemptReleased], a.guarded, n[ledger.ReportStale])
	c.t.Logf("%d reworks, %d answers and approvals (%d acknowledged); %d takeovers after the first start; %d other runs were pruned",
		n[ledger.StepSentBack], n[ledger.QuestionAnswered], acknowledged, n[ledger.SystemTakeover]-1, l.pruned.Load())
	// Without these, a pass would show only that the faults missed.
	for _, wanted := range []ledger.Type{
		ledger.RunSucceeded, ledger.RunCancelled, ledger.AttemptLost, ledger.RetryScheduled, ledger.StepSentBack, ledger.QuestionAnswered,
	} {
		if n[wanted] == 0 {
			c.t.Errorf("no ledger has %s", wanted)
		}
	}
	if n[ledger.SystemTakeover] < 2 {
		c.t.Error("no standby took over")
	}
	slices.SortFunc(a.starts, time.Time.Compare)
	return a.starts
}

func (a *auditor) readEffects() (n int) {
	for line := range strings.Lines(a.Read(effectsFile)) {
		e, err := parseEffect(line)
		expect.NoError(a.t, err)
		if a.runs[e.run] == nil {
			a.t.Errorf("an effect of a run that nobody submitted: %s", line)
		}
		if a.effects[e.run] == nil {
			a.effects[e.run] = map[attemptID]effect{}
		}
		if _, twice := a.effects[e.run][e.attemptID]; twice {
			a.t.Errorf("one attempt ran twice: %s", line)
		}
		a.effects[e.run][e.attemptID] = e
		n++
	}
	return n
}

func (a *auditor) checkSystem() {
	lines, err := a.api.Ledger(a.t.Context(), ledger.System)
	expect.NoError(a.t, err)
	_, err = ledger.Verify(lines)
	expect.NoError(a.t, err)
	for _, line := range lines {
		var e ledger.Event
		expect.NoError(a.t, json.Unmarshal(line, &e))
		a.counts[e.Type]++
		if e.Type == ledger.SystemTakeover {
			a.signer = e.Data.PublicKey
		}
	}
}

// checkListing finds any run that a repeated submission made besides the acknowledged one.
func (a *auditor) checkListing() {
	var listed []string
	for opts := (client.ListOptions{Limit: 200}); ; opts.Before = listed[len(listed)-1] {
		page, err := a.api.List(a.t.Context(), opts)
		expect.NoError(a.t, err)
		if len(page) == 0 {
			break
		}
		for _, run := range page {
			listed = append(listed, run.ID)
		}
	}
	slices.Sort(listed)
	if !slices.Equal(listed, slices.Sorted(maps.Keys(a.runs))) {
		a.t.Errorf("the %d runs listed are not the %d that were acknowledged", len(listed), len(a.runs))
	}
}

func (a *auditor) show(id string) {
	lines, _ := a.api.Ledger(a.t.Context(), id)
	for _, line := range lines {
		a.t.Logf("%.300s", line)
	}
}

func (a *auditor) checkRun(id string, s *submission) error {
	lines, err := a.api.Ledger(a.t.Context(), id)
	if err != nil {
		return err
	}
	if err := a.checkProof(id, lines); err != nil {
		return err
	}
	p, err := plan.Parse(s.plan, planOf(s.plan, plans[s.plan]))
	expect.NoError(a.t, err)
	// This has the rules that a ledger can be held to alone, such as one result a step.
	rules := audit.New(p)
	events := make([]*ledger.Event, len(lines))
	for i, line := range lines {
		e, err := rules.Read(line)
		if err != nil {
			return err
		}
		events[i] = &e
		a.counts[e.Type]++
	}
	a.lines, a.steps = a.lines+len(lines), a.steps+len(rules.Rows)
	view, err := a.apis[1].Run(a.t.Context(), id)
	if err != nil {
		return err
	}
	return errors.Join(
		rules.CheckView(*view, nil),
		unless(reflect.DeepEqual(events, s.watched), "the client watched other events than the ledger has"),
		unless(s.cancelled == (view.Status == runs.Cancelled), "it is %s, and a cancel's acknowledgement is %t", view.Status, s.cancelled),
		a.checkAnswers(events), a.checkResults(id, rules, events), a.checkEffects(id, rules, events), a.checkLosses(rules, events),
	)
}

func unless(holds bool, format string, args ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, args...)
}

func (a *auditor) checkProof(id string, lines [][]byte) error {
	proof, err := ledger.Verify(lines)
	if err != nil {
		return err
	}
	for _, blob := range proof.Blobs {
		a.blobs++
		if _, err := a.api.Blob(a.t.Context(), id, blob.SHA256); err != nil {
			return err
		}
	}
	return unless(hex.EncodeToString(proof.Signer) == a.signer, "it is not sealed with the shared key")
}

// checkAnswers crosses off the acknowledged replies that it finds.
func (a *auditor) checkAnswers(events []*ledger.Event) (err error) {
	for _, e := range events {
		if e.Type != ledger.QuestionAnswered {
			continue
		}
		question, reply := e.Data.Question, e.Data.Note
		if reply == "" {
			reply, _ = strconv.Unquote(string(e.Data.Answer.JSON))
		}
		err = errors.Join(err, unless(a.sent[reply] == question, "line %d: nobody gave that reply to that question", e.Seq))
		if a.taken[question] == reply {
			delete(a.taken, question)
		}
	}
	return err
}

func attemptOf(e *ledger.Event) attemptID { return attemptID{e.Run, audit.TaskOf(*e), e.Attempt} }

// checkResults insists that each output and verdict came from the attempt that the ledger names.
func (a *auditor) checkResults(id string, rules *audit.Run, events []*ledger.Event) (err error) {
	for _, e := range events {
		w := rules.Rows[e.Step]
		did, ran := a.effects[id][attemptOf(e)]
		switch {
		case e.Actor != "" || w == nil:
		case e.Type == ledger.ReviewApproved || e.Type == ledger.ReviewRejected:
			err = errors.Join(err, unless(ran && (did.round != "1") == (e.Type == ledger.ReviewApproved), "line %d: the review gave no such verdict", e.Seq))
		// After reviews, the rules hold the accepted output to be the one proposed.
		case e.Type == ledger.StepProposed || e.Type == ledger.StepSucceeded && len(w.Def.Reviews) == 0 && (w.Def.ForEach == nil || e.Step != w.Def.ID):
			err = errors.Join(err, unless(ran && ledger.Digest([]byte(did.output())) == e.Data.Output.Digest(), "line %d: the attempt gave no such output", e.Seq))
		}
	}
	return err
}

// checkEffects insists that whatever ran had been started, with the right input and key.
func (a *auditor) checkEffects(id string, rules *audit.Run, events []*ledger.Event) (err error) {
	started := map[attemptID]bool{}
	for _, e := range events {
		if e.Type == ledger.StepStarted || e.Type == ledger.ReviewStarted {
			started[attemptOf(e)] = true
			a.starts = append(a.starts, e.Time)
		}
	}
	keyOf, workOf := map[string]string{}, map[string]string{}
	for _, did := range a.effects[id] {
		if !started[did.attemptID] {
			return fmt.Errorf("attempt %d at %s ran, and was never started", did.attempt, did.task)
		}
		work := did.task + " in round " + did.round
		if keyOf[work] == "" && workOf[did.key] == "" {
			keyOf[work], workOf[did.key] = did.key, work
		}
		err = errors.Join(err, unless(keyOf[work] == did.key, "%s has no one key of its own", work))
		if did.saw != "-" {
			step, _ := rules.Plan.Index(rules.Tasks[did.task].Row.Def.ID)
			need := rules.Rows[rules.Plan.Steps[rules.Plan.Graph().Needs(step)[0]].ID]
			accepted := need.Output != nil && string(need.Output.JSON) == strconv.Quote(did.saw)
			err = errors.Join(err, unless(accepted, "%s saw %s, which was not accepted", did.task, did.saw))
		}
	}
	return err
}

// checkLosses insists that on_lost held by the scripts' own count, and that
// faults failed a step only in the ways that its plan allows.
func (a *auditor) checkLosses(rules *audit.Run, events []*ledger.Event) (err error) {
	losses, decisions, ran := map[string]int{}, map[string]int{}, map[string]int{}
	for _, e := range events {
		w := rules.Rows[e.Step]
		if w != nil && w.Def.OnLost != plan.Retry && (e.Type == ledger.AttemptLost || e.Type == ledger.AttemptReleased) {
			a.guarded++
		}
		switch e.Type {
		case ledger.AttemptLost:
			losses[w.Def.ID]++
		case ledger.QuestionAnswered:
			decisions[e.Step]++
		case ledger.StepFailed:
			excused := e.Step == doomedStep || losses[w.Def.ID] >= 3 || losses[w.Def.ID] > 0 && w.Def.OnLost == plan.Fail
			err = errors.Join(err, unless(excused, "%s failed for no good reason: %s", e.Step, e.Data.Error))
		}
	}
	for did := range a.effects[events[0].Run] {
		if w := rules.Rows[did.task]; w != nil && w.Def.OnLost != plan.Retry {
			ran[did.task]++
			err = errors.Join(err, unless(ran[did.task] <= 1+decisions[did.task], "%s ran again with no decision", did.task))
		}
	}
	return err
}
