package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/testing/expect"
)

// bulkTool gives the tool bulk, whose results are large and all different.
func bulkTool(size int) Capability {
	return with(Kit{Tools: []Tool{{Name: "bulk", Repeatable: true, Run: func(_ context.Context, arguments json.RawMessage) (string, error) {
		return string(arguments) + strings.Repeat("é", size/2) + "END", nil
	}}}})
}

// wireTokens counts apart from the agent's estimate, at four bytes of JSON each.
func wireTokens(req Request) int {
	messages, _ := json.Marshal(req.Messages)
	return (len(messages) + len(req.Instructions)) / 4
}

// longConversation calls bulk on each of its turns, with a model that refuses what doesn't fit.
func longConversation(t *testing.T, a Agent, window, turns int) (r *fixture, summaries, refusals *int) {
	summaries, refusals = new(int), new(int)
	turn := 0
	return newFixture(a, bus.Task{Prompt: "THE TASK"}, func(req Request) scripted {
		wellFormed(t, req)
		if !strings.Contains(req.Messages[0].Text, "THE TASK") {
			t.Fatalf("turn %d lost the task", turn)
		}
		var next scripted
		switch {
		case wireTokens(req) > window:
			*refusals++
			return failing(CallError{Status: 400, TooLong: true})
		case req.Instructions == summaryInstructions:
			*summaries++
			next = say(fmt.Sprint("SUMMARY ", *summaries))
		case turn == turns:
			next = say("ok")
		default:
			turn++
			next = use(fmt.Sprintf(`bulk {"turn":%d}`, turn))
		}
		next.InputTokens = int64(wireTokens(req))
		return next
	}), summaries, refusals
}

func TestFiveHundredTurnsStayInASmallWindow(t *testing.T) {
	const window, turns, size = 4000, 500, 4000
	var session *Session
	a := agentWith(bulkTool(size), func(_ context.Context, s *Session) (Kit, error) { session = s; return Kit{}, nil })
	a.Models, a.MaxTurns = []Endpoint{{ContextTokens: window}}, turns+1
	r, summaries, refusals := longConversation(t, a, window, turns)
	r.messages = []string{"KEEP THIS"}
	permits := 0
	r.permit = func(bus.Gate) (_ executor.Allowance, err error) {
		permits++
		if permits%100 == 0 {
			r.messages, err = append(r.messages, "AND THIS"), executor.Pause("at the limit")
		}
		return executor.Allowance{}, err
	}
	pauses := 0
	for taskstate.Suspends(r.attempt(t.Context()).err) {
		pauses++
	}
	r.succeeds(t, turns+1+*summaries, `"ok"`)
	if *refusals != 0 || *summaries == 0 || *summaries > turns/10 || len(r.paid) != len(r.requests) || permits-pauses != len(r.requests) {
		t.Errorf("%d refusals, %d summaries, and %d paid and %d permitted of %d", *refusals, *summaries, len(r.paid), permits-pauses, len(r.requests))
	}
	expect.Has(t, r.lastRequest().Messages[0].Text, fmt.Sprint("SUMMARY ", *summaries), "KEEP THIS", "AND THIS")
	if whole := resultsIn(Request{Messages: session.Transcript()}); len(whole) != turns || len(whole[0]) < size {
		t.Errorf("the transcript has %d results", len(whole))
	}

	stored, largest := 0, 0
	for _, checkpoint := range r.task.Checkpoints {
		stored, largest = stored+len(checkpoint), max(largest, len(checkpoint))
	}
	if stored < turns*size || stored > turns*(size+500) || largest > size+500 {
		t.Errorf("%d bytes are stored, and %d in one checkpoint, for %d results of %d", stored, largest, turns, size)
	}
}

func TestAWindowIsLearntFromRefusals(t *testing.T) {
	r, summaries, refusals := longConversation(t, agentWith(bulkTool(20_000)), 3000, 60)
	r.attempt(t.Context()).succeeds(t, 61+*summaries+*refusals, `"ok"`)
	if *refusals == 0 || *refusals > 5 {
		t.Errorf("%d refusals", *refusals)
	}
	r = try(t.Context(), Agent{}, bus.Task{}, failing(CallError{Status: 400, TooLong: true}))
	r.stops(t, 1, errTooLong)
	if !r.permanent() {
		t.Error("a task that can't fit should fail for good")
	}
}

func TestOneTurnsResultsAreSqueezedToFit(t *testing.T) {
	var calls []string
	for i := range 12 {
		calls = append(calls, fmt.Sprintf(`bulk {"n":%d}`, i))
	}
	a := agentWith(bulkTool(20_000))
	a.Models = []Endpoint{{ContextTokens: 4000}}
	r := try(t.Context(), a, bus.Task{}, scripted{Reply: Reply{Calls: use(calls...).Calls}}, say("ok"))
	r.succeeds(t, 2, `"ok"`)
	wellFormed(t, r.lastRequest())
	if wireTokens(r.lastRequest()) > 3000 {
		t.Errorf("%d tokens", wireTokens(r.lastRequest()))
	}
}

func TestACutResultCanBeReadInPages(t *testing.T) {
	const size = 100_000
	more := regexp.MustCompile(`\n\[\d+ bytes more: go on at offset (\d+)\]$`)
	var read string
	r := newFixture(agentWith(bulkTool(size)), bus.Task{}, func(req Request) scripted {
		results := resultsIn(req)
		if offered := slices.ContainsFunc(req.Tools, func(t Tool) bool { return t.Name == pagerName }); offered != (len(results) > 0) {
			t.Errorf("after %d results, the pager is offered: %t", len(results), offered)
		}
		switch len(results) {
		case 0:
			return use("bulk {}")
		case 1:
			return use(`read_result {"result":2}`, `read_result {"result":1}`)
		}
		page := results[len(results)-1]
		read += more.ReplaceAllString(page, "")
		if m := more.FindStringSubmatch(page); m != nil {
			return use(`read_result {"result":1,"offset":` + m[1] + `}`)
		}
		return say("ok")
	}).attempt(t.Context())
	r.succeeds(t, 6, `"ok"`)
	results := resultsIn(r.lastRequest())
	expect.EachHas(t, results[:2], `read_result {"result":1,`, "there is no result 2")
	if cut := results[0]; len(cut) > maxResultBytes+100 || !utf8.ValidString(cut) || !strings.HasPrefix(cut, "{}") || !strings.HasSuffix(cut, "END") {
		t.Errorf("the cut result has %d bytes", len(cut))
	}
	if read != "{}"+strings.Repeat("é", size/2)+"END" {
		t.Errorf("read %d bytes", len(read))
	}
}
