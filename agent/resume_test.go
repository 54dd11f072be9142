package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/testing/expect"
)

// everyKindOfTurn is a conversation with every kind of step. Its model answers by how far
// the conversation has come, so a request that is repeated gets the same reply.
func everyKindOfTurn(notes *[]string) *fixture {
	replies := []scripted{
		use(note("a"), `ask {"question":"Port?"}`, note("b")),
		use(script(note("c"), `ask {"question":"Host?"}`, note("d"))),
		use(`delegate {"tasks":[{"role":"helper","prompt":"Help."}]}`),
		say("not JSON"),
		say("[1]"),
	}
	a := agentWith(noteTool(notes), Ask(), scripting, Delegate("helper"), RequireApproval("delegate"))
	r := newFixture(a, bus.Task{Schema: raw(`{"type":"array"}`)}, func(req Request) scripted { return replies[len(req.Messages)/2] })
	r.messages = []string{"Hurry."}
	return r
}

var errDied = errors.New("the executor died")

// finish makes attempts until one has an output. Each gets a context that stop ends.
func (r *fixture) finish(t *testing.T, stop *context.CancelCauseFunc) {
	t.Helper()
	for range 20 {
		var ctx context.Context
		ctx, *stop = context.WithCancelCause(t.Context())
		r.attempt(ctx)
		stopped := ctx.Err() != nil
		(*stop)(nil)
		switch {
		case stopped, errors.Is(r.err, errDied): // nothing is reported
		case r.err == nil:
			return
		case !taskstate.Suspends(r.err):
			t.Fatal(r.err)
		case strings.HasPrefix(r.err.Error(), "delegation"):
			r.task.Delegations = append(r.task.Delegations, []bus.Result{{Output: raw(`"helped"`)}})
		case strings.Contains(r.err.Error(), "May role"):
			r.task.Answers = append(r.task.Answers, bus.Answer{Answer: raw(`true`)})
		case strings.HasPrefix(r.err.Error(), "question"):
			r.task.Answers = append(r.task.Answers, bus.Answer{Answer: raw(fmt.Sprintf("%q", "re "+r.err.Error()))})
		}
	}
	t.Fatal("no output after 20 attempts")
}

func TestNothingFinishedIsRepeatedWhereverAnAttemptStops(t *testing.T) {
	var stop context.CancelCauseFunc
	undisturbed, records := everyKindOfTurn(new([]string)), 0
	undisturbed.atRecord = func(store func()) error { records++; store(); return nil }
	undisturbed.finish(t, &stop)
	undisturbed.succeeds(t, 5, "[1]")
	expect.EachHas(t, resultsIn(undisturbed.lastRequest()), "a", "re question: Port?", "b", "c,re question: Host?,d", "helped")

	for _, fault := range []string{"crash before", "crash after", "drain", "pause"} {
		for at := 1; at <= records; at++ {
			t.Run(fmt.Sprint(fault, " ", at), func(t *testing.T) {
				var notes []string
				r, seen, paused := everyKindOfTurn(&notes), 0, false
				r.atRecord = func(store func()) error {
					seen++
					if seen != at || fault != "crash before" {
						store()
					}
					switch {
					case seen != at, fault == "pause":
					case fault == "drain":
						stop(errDied)
					default:
						return errDied
					}
					return nil
				}
				r.permit = func(bus.Gate) (_ executor.Allowance, err error) {
					if fault == "pause" && seen >= at && !paused {
						paused, err = true, executor.Pause("at the limit")
					}
					return executor.Allowance{}, err
				}
				r.finish(t, &stop)
				wellFormed(t, r.lastRequest())

				// Only a reply that never reached the disk may be asked for again.
				extra := len(r.requests) - 5
				if string(r.output) != "[1]" || r.usage != undisturbed.usage || extra > 1 || extra > 0 && fault != "crash before" {
					t.Errorf("got %s for %+v, after %d calls", r.output, r.usage, len(r.requests))
				}
				if len(slices.Compact(slices.Clone(notes))) != len(notes) || len(r.outcomes) != len(undisturbed.outcomes) {
					t.Errorf("notes %v, outcomes %v", notes, r.outcomes)
				}
				if len(r.task.Answers) != 3 || len(r.task.Delegations) != 1 {
					t.Errorf("%d questions and %d delegations", len(r.task.Answers), len(r.task.Delegations))
				}
				if slices.Contains(r.outcomes, "note unknown") && strings.HasPrefix(fault, "crash") {
					expect.Has(t, strings.Join(resultsIn(r.lastRequest()), ""), "unknown")
					return
				}
				equal(t, notes, "a", "b", "c", "d")
				expect.Equal(t, r.lastRequest().Messages, undisturbed.lastRequest().Messages)
			})
		}
	}
}

func TestAnAgentIsToldThatItHasMoved(t *testing.T) {
	ask := use(`ask {"question":"Go on?"}`)
	r := try(t.Context(), agentWith(Ask()), bus.Task{}, ask, ask, say("ok")).answer(t.Context(), `"yes"`, "")
	t.Chdir(t.TempDir())
	r.answer(t.Context(), `"yes"`, "").succeeds(t, 3, `"ok"`)
	expect.Equal(t, lastText(r.requests[1]), "")
	expect.Has(t, lastText(r.requests[2]), "may not be here")
}

func TestForeignCheckpointsFailTheAttempt(t *testing.T) {
	for _, checkpoint := range []string{`{"offset":3}`, `[{"result":{"key":"1"}}]`} {
		r := newFixture(Agent{}, bus.Task{}, inOrder(say("ok")))
		r.task.Checkpoints = append(r.task.Checkpoints, raw(checkpoint))
		r.attempt(t.Context()).fails(t, 0, "checkpoint 1")
	}
}

func TestAnApprovedCallIsNotMadeInAnotherPlace(t *testing.T) {
	var notes []string
	r := try(t.Context(), agentWith(noteTool(&notes), RequireApproval("note")), bus.Task{}, use(note("a"), note("b")), use(note("c")), say("ok"))
	t.Chdir(t.TempDir())
	r.answer(t.Context(), "true", "").suspends(t, `"c"`)
	expect.EachHas(t, append(resultsIn(r.lastRequest()), lastText(r.lastRequest())), "not run here", "not run here", "may not be here")
	r.answer(t.Context(), "true", "").succeeds(t, 3, `"ok"`)
	equal(t, notes, "c")
}

func TestAWorkspacesNewDirectoryIsNoMove(t *testing.T) {
	var notes []string
	r := try(t.Context(), agentWith(noteTool(&notes), RequireApproval("note")), bus.Task{Workspace: &bus.Workspace{}}, use(note("a")), say("ok"))
	t.Chdir(t.TempDir())
	r.answer(t.Context(), "true", "").succeeds(t, 2, `"ok"`)
	equal(t, append(notes, lastText(r.lastRequest())), "a", "")
}

func TestARetryIsNotShownOldApprovals(t *testing.T) {
	r := try(t.Context(), Agent{}, bus.Task{Prompt: "Go.", Answers: []bus.Answer{
		{Question: "Write this?", Answer: raw(`true`), Approval: true},
		{Question: strings.Repeat("é", 9000), Answer: raw(`false`), Approval: true, Note: "Too long."},
		{Question: "Is it so?", Answer: raw(`true`)},
	}}, say("ok"))
	expect.Equal(t, lastText(r.lastRequest()),
		"<rejected_request>\nRequest: "+strings.Repeat("é", 500)+"…\nA person rejected it.\n\nToo long.\n</rejected_request>\n\n"+
			"<answered_question>\nQuestion: Is it so?\nAnswer: true\n</answered_question>\n\n<task>\nGo.\n</task>")
}
