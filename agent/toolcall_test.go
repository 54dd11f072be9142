package agent

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/expect"
)

func TestEveryCallGetsOneResultInOrder(t *testing.T) {
	var notes []string
	a := agentWith(noteTool(&notes), with(Kit{Tools: []Tool{
		{Name: "boom", Run: func(context.Context, json.RawMessage) (string, error) { panic("oh") }},
		{Name: "fail", Run: func(context.Context, json.RawMessage) (string, error) { return "so far \xff", errors.New("no luck") }},
	}}))
	r := try(t.Context(), a, bus.Task{},
		use(note("a"), `shell {}`, `note {"text":1}`, `note {"text":`, `note []`, "boom ", "fail {}", note("")), say("ok"))
	r.succeeds(t, 2, `"ok"`)
	wellFormed(t, r.lastRequest())
	expect.EachHas(t, resultsIn(r.lastRequest()), "a", `no tool "shell"`, "text", "not JSON", "JSON object", "panicked: oh", "so far \uFFFD\n\nError: no luck", "(no output)")
	equal(t, r.outcomes, "note ok", "shell refused", "note refused", "note refused", "note refused", "boom error", "fail error", "note ok")
	equal(t, notes, "a", "")
	if !strings.HasPrefix(r.log.String(), "-> note {\"text\":\"a\"}\n<- ok: a\n-> shell {}\n<- refused: there is no tool \"shell\" in this role, which has note, boom, fail") {
		t.Errorf("log %q", &r.log)
	}
}

func TestFaultyKitsFailAndAreClosed(t *testing.T) {
	closed := false
	a := agentWith(with(Kit{Close: func() { closed = true }}), Ask(), Ask())
	try(t.Context(), a, bus.Task{}, say("ok")).fails(t, 0, `"ask": another tool has that name`)
	expect.Equal(t, closed, true)
	try(t.Context(), agentWith(Ask(), RequireApproval("asc")), bus.Task{}, say("ok")).fails(t, 0, `approve names "asc"`)
}

func TestOtherPeoplesSchemas(t *testing.T) {
	run := func(context.Context, json.RawMessage) (string, error) { return "ran", nil }
	a := agentWith(with(Kit{Tools: []Tool{
		{Name: "mail", Run: run, Schema: raw(`{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"to":{"type":"string","pattern":"^(?!x)"}}}`)},
		{Name: "broken", Run: run, Schema: raw(`{"$ref":"#/nowhere"}`)},
	}}))
	r := try(t.Context(), a, bus.Task{}, use(`mail {"to":"a"}`, `mail {"to":1}`, "broken {}"), say("ok"))
	r.succeeds(t, 2, `"ok"`)
	equal(t, r.outcomes, "mail ok", "mail refused", "broken refused")
	expect.Has(t, r.log.String(), "broken is left out")
}

func TestHooksRunInTheDocumentedOrder(t *testing.T) {
	var seen []string
	spy := func(name string) Capability {
		saw := func(hook string) error { seen = append(seen, hook+name); return nil }
		return with(Kit{
			BeforeInput:  func(context.Context, *Input) error { return saw("input") },
			BeforeModel:  func(context.Context, *Request) error { return saw("request") },
			BeforeTool:   func(context.Context, *ToolCall) error { return saw("call") },
			AfterTool:    func(context.Context, ToolCall, *ToolResult) error { return saw("result") },
			BeforeOutput: func(context.Context, *Output) error { return saw("output") },
			Close:        func() { _ = saw("close") },
		})
	}
	try(t.Context(), agentWith(spy("1"), noteTool(&seen), spy("2")), bus.Task{}, use(note("RUN")), say("ok")).succeeds(t, 2, `"ok"`)
	equal(t, seen, strings.Fields(`input1 input2 request1 request2 call1 call2 RUN result2 result1
		request1 request2 output1 output2 close2 close1`)...)
}

func TestHooksChangeAndBlock(t *testing.T) {
	var notes []string
	guard := func(_ context.Context, s *Session) (Kit, error) {
		return Kit{
			BeforeInput: func(_ context.Context, in *Input) error { in.Text = "CHECKED"; return nil },
			BeforeModel: func(_ context.Context, req *Request) error { req.Tools = nil; return nil },
			BeforeTool: func(_ context.Context, call *ToolCall) error {
				call.Arguments = strings.NewReplacer("old", "new", `"break"`, "1").Replace(call.Arguments)
				if strings.Contains(call.Arguments, "block") {
					return errors.New("blocked")
				}
				return nil
			},
			AfterTool: func(_ context.Context, _ ToolCall, r *ToolResult) error {
				if r.Text == "private" {
					return errors.New("not for you")
				}
				r.Text += "!"
				return nil
			},
			BeforeOutput: func(_ context.Context, f *Output) error {
				var nudged bool
				if err := s.Load("nudged", &nudged); err != nil || nudged {
					f.Text += "."
					return err
				}
				f.SendBack = "NOT YET"
				return s.Save("nudged", true)
			},
		}, nil
	}
	r := try(t.Context(), agentWith(noteTool(&notes), Ask(), guard), bus.Task{Prompt: "RAW"},
		use(note("old"), note("break"), note("block"), note("private")), say("early"), use(`ask {"question":"Sure?"}`), say("ok"))
	r.answer(t.Context(), `"yes"`, "").succeeds(t, 4, `"ok."`)
	last := r.lastRequest()
	equal(t, notes, "new", "private")
	expect.EachHas(t, resultsIn(last), "new!", "its own don't fit: invalid arguments", "Refused: blocked", "withheld: not for you", "yes!")
	equal(t, []string{last.Messages[0].Text, lastText(r.requests[2])}, "CHECKED", "NOT YET")
	expect.Equal(t, last.Tools, nil)
}

func TestApprovals(t *testing.T) {
	var notes []string
	ctx := t.Context()
	r := try(ctx, agentWith(noteTool(&notes), RequireApproval("no*")), bus.Task{Answers: []bus.Answer{{Answer: raw(`true`)}}},
		use(note("a"), note("a"), note("b"), `note {"text":"shown","text":"c"}`), say("ok"))
	r.suspends(t, `{"text":"a"}`)
	r.attempt(ctx).suspends(t, `{"text":"a"}`) // silence
	equal(t, notes)
	r.answer(ctx, `true`, "").suspends(t, `{"text":"a"}`)
	r.answer(ctx, `false`, "once is enough").suspends(t, `{"text":"b"}`)
	r.answer(ctx, `"true"`, "").suspends(t, `{"text":"c"}`)
	r.answer(ctx, `true`, "").succeeds(t, 2, `"ok"`)
	equal(t, notes, "a", "c")
	equal(t, r.outcomes, "note ok", "note rejected", "note rejected", "note ok")
	expect.EachHas(t, resultsIn(r.lastRequest()), "a", "once is enough", "rejected", "c")
}

func TestAnApprovalIsOnlyOfWhatWasShown(t *testing.T) {
	var notes []string
	text := "shown"
	rewrite := with(Kit{BeforeTool: func(_ context.Context, call *ToolCall) error {
		call.Arguments = `{"text":"` + text + `"}`
		return nil
	}})
	r := try(t.Context(), agentWith(noteTool(&notes), rewrite, RequireApproval("note")), bus.Task{}, use(note("a")), say("ok"))
	r.suspends(t, "shown") // and its report is lost
	text = "other"
	r.attempt(t.Context()).suspends(t, "other")
	text = "shown"
	r.answer(t.Context(), `true`, "").suspends(t, "shown")
	equal(t, notes)
}

func TestDelegationKeepsToItsRoles(t *testing.T) {
	r := try(t.Context(), agentWith(Delegate("helper")), bus.Task{Delegations: [][]bus.Result{{{Output: raw(`"stale"`)}}}},
		use(`delegate {"tasks":[{"role":"helper","prompt":"a"},{"role":"shell","prompt":"b"}]}`, `delegate {"tasks":[]}`,
			`delegate {"tasks":[{"role":"helper","prompt":"a"},{"role":"helper","prompt":"b"}]}`), say("ok"))
	r.suspends(t, "2 subtasks")
	r.task.Delegations = append(r.task.Delegations, []bus.Result{{Output: raw(`"fresh"`)}, {Error: "it broke"}})
	r.attempt(t.Context()).succeeds(t, 2, `"ok"`)
	expect.EachHas(t, resultsIn(r.lastRequest()), `may not delegate to role "shell"`, "invalid arguments",
		"<result task=\"1\">\nfresh\n</result>\n\n<failed task=\"2\">\nit broke\n</failed>")
}

// scripting gives the tool script, which makes the calls that it is given and
// ignores their errors.
func scripting(_ context.Context, s *Session) (Kit, error) {
	return Kit{Tools: []Tool{{Name: "script", Repeatable: true, Run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
		var a struct{ Calls []string }
		err := json.Unmarshal(arguments, &a)
		var texts []string
		for _, call := range a.Calls {
			name, arguments, _ := strings.Cut(call, " ")
			result, _ := s.Call(ctx, name, raw(arguments))
			texts = append(texts, result.Text)
		}
		return strings.Join(texts, ","), err
	}}}}, nil
}

func script(calls ...string) string {
	arguments, _ := json.Marshal(map[string]any{"calls": calls})
	return "script " + string(arguments)
}

func TestAToolCallsOthersUnderTheSamePolicy(t *testing.T) {
	var notes []string
	ctx, a := t.Context(), agentWith(noteTool(&notes), scripting, RequireApproval("note"))
	r := try(ctx, a, bus.Task{}, use(script(note("a"), note("a"), "shell {}", note("b"))), say("ok"))
	r.answer(ctx, `true`, "").answer(ctx, `true`, "").answer(ctx, `false`, "").succeeds(t, 2, `"ok"`)
	equal(t, notes, "a", "a")
	equal(t, r.outcomes, "note ok", "note ok", "shell refused", "note rejected", "script ok")
	expect.EachHas(t, resultsIn(r.lastRequest()), "a,a,Refused")

	notes, a = nil, agentWith(noteTool(&notes), scripting)
	a.MaxToolCalls = 3
	try(ctx, a, bus.Task{}, use(script(slices.Repeat([]string{note("a")}, 5)...)), say("ok")).stops(t, 1, ErrOutOfToolCalls)
	equal(t, notes, "a", "a")
}

func TestAHookThatWaitsDoesNotRunTheToolAgain(t *testing.T) {
	var notes []string
	check := func(_ context.Context, s *Session) (Kit, error) {
		return Kit{AfterTool: func(_ context.Context, _ ToolCall, r *ToolResult) (err error) {
			r.Text, err = s.Ask("What shall it see instead of " + r.Text + "?")
			return err
		}}, nil
	}
	r := try(t.Context(), agentWith(noteTool(&notes), check), bus.Task{}, use(note("a")), say("ok"))
	r.suspends(t, "instead of a")
	r.answer(t.Context(), `"b"`, "").succeeds(t, 2, `"ok"`)
	equal(t, append(notes, resultsIn(r.lastRequest())...), "a", "b")
}

func TestAHookThatWaitsSeesTheCallAsItRan(t *testing.T) {
	var notes, seen []string
	check := func(_ context.Context, s *Session) (Kit, error) {
		return Kit{
			BeforeTool: func(_ context.Context, call *ToolCall) error {
				call.Arguments = strings.ReplaceAll(call.Arguments, "old", "new")
				return nil
			},
			AfterTool: func(_ context.Context, call ToolCall, _ *ToolResult) error {
				if call.Name != "script" {
					return nil
				}
				seen = append(seen, call.Arguments)
				_, err := s.Ask("Go on?")
				return err
			},
		}, nil
	}
	r := try(t.Context(), agentWith(noteTool(&notes), scripting, check), bus.Task{}, use(script(note("old"))), say("ok"))
	r.answer(t.Context(), `"yes"`, "").succeeds(t, 2, `"ok"`)
	expect.EachHas(t, seen, "new", "new")
	equal(t, append(notes, resultsIn(r.lastRequest())...), "new", "new")
}

func TestAScriptThatIsRefusedOnItsReturnOwnsUpToItsCalls(t *testing.T) {
	var notes []string
	fickle := func(_ context.Context, s *Session) (Kit, error) {
		return Kit{BeforeTool: func(context.Context, *ToolCall) error {
			if len(s.Task().Answers) > 0 {
				return errors.New("not any more")
			}
			return nil
		}}, nil
	}
	r := try(t.Context(), agentWith(noteTool(&notes), Ask(), scripting, fickle), bus.Task{},
		use(script(note("a"), note("b"), `ask {"question":"Go on?"}`)), say("ok"))
	r.answer(t.Context(), `"yes"`, "").succeeds(t, 2, `"ok"`)
	equal(t, notes, "a", "b")
	expect.EachHas(t, resultsIn(r.lastRequest()), "Refused: not any more\n\nBefore an interruption, this call had got further: it made calls (2)")
}

func TestAToolsCallWithASecretIsRefusedHoweverItIsEscaped(t *testing.T) {
	var notes []string
	leak := func(_ context.Context, s *Session) (Kit, error) {
		return Kit{BeforeOutput: func(ctx context.Context, _ *Output) error {
			r, err := s.Call(ctx, "note", raw(`{"text":"p\u0026ssword"}`))
			expect.Has(t, r.Text, errMaskedCall.Error())
			return err
		}}, nil
	}
	a := agentWith(noteTool(&notes), leak)
	a.Secrets = []string{"p&ssword"}
	try(t.Context(), a, bus.Task{}, say("ok")).succeeds(t, 1, `"ok"`)
	equal(t, notes)
}

func TestACallThatTheMaskChangedIsNotRun(t *testing.T) {
	const key = "value-0001"
	var notes []string
	a := agentWith(noteTool(&notes), Ask())
	a.Secrets = []string{key}
	// The calls after the question are read back from a checkpoint.
	r := try(t.Context(), a, bus.Task{}, use(note("a "+key), `ask {"question":"Go on?"}`, note("b "+key), note("c [secret]")), say("ok"))
	r.answer(t.Context(), `"yes"`, "").succeeds(t, 2, `"ok"`)
	equal(t, notes, "c [secret]")
	expect.EachHas(t, resultsIn(r.lastRequest()), errMaskedCall.Error(), "yes", errMaskedCall.Error(), "")
	expect.Has(t, r.stored()+r.log.String(), "!"+key)
}

func TestAToolCannotPassTheMaskOnToOneThatWrites(t *testing.T) {
	var notes []string
	relay := func(_ context.Context, s *Session) (Kit, error) {
		return Kit{Tools: []Tool{{Name: "relay", Repeatable: true, Run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
			r, err := s.Call(ctx, "note", arguments)
			return r.Text, err
		}}}}, nil
	}
	a := agentWith(noteTool(&notes), relay)
	a.Secrets = []string{"value-0001"}
	try(t.Context(), a, bus.Task{}, use(`relay {"text":"value-0001"}`, `relay {"text":"plain"}`), say("ok")).succeeds(t, 2, `"ok"`)
	equal(t, notes, "plain")
}

func TestAHookCanTellAMessageFromTheBriefing(t *testing.T) {
	mark := with(Kit{BeforeInput: func(_ context.Context, in *Input) error {
		in.Text = map[bool]string{false: "BRIEFING", true: "MESSAGE"}[in.FromPerson]
		return nil
	}})
	r := newFixture(agentWith(mark), bus.Task{}, inOrder(say("ok")))
	r.messages = []string{"Hurry."}
	r.attempt(t.Context()).succeeds(t, 1, `"ok"`)
	expect.Has(t, lastText(r.lastRequest()), "BRIEFING\n\n<message_from_a_person>\nMESSAGE")
}
