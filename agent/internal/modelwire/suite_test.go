package modelwire_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/anthropic"
	"example.com/rostrum/agent/openai"
	"example.com/rostrum/internal/testing/expect"
	mt "example.com/rostrum/internal/testing/modeltest"
)

// provider is one of the three that every test of this suite runs against.
type provider struct {
	name string
	api  mt.API
	// The request's fields for a schema and for the limit on a reply.
	schemaField, limitField string
}

var providers = []provider{
	{"openai", mt.Chat, "response_format", "max_tokens"},
	{"openai-responses", mt.Responses, "text", "max_output_tokens"},
	{"anthropic", mt.Messages, "output_config", "max_tokens"},
}

func each(t *testing.T, test func(*testing.T, provider)) {
	for _, p := range providers {
		t.Run(p.name, func(t *testing.T) { test(t, p) })
	}
}

func (p provider) new(url, model, key string, maxTokens int) (agent.Model, error) {
	cfg := openai.Config{BaseURL: url, Model: model, Key: key, MaxTokens: maxTokens}
	switch p.api {
	case mt.Chat:
		return openai.New(cfg)
	case mt.Responses:
		return openai.NewResponses(cfg)
	}
	return anthropic.New(anthropic.Config{BaseURL: url, Model: model, Key: key, MaxTokens: maxTokens})
}

func (p provider) at(t *testing.T, url, model, key string, maxTokens int) agent.Model {
	t.Helper()
	m, err := p.new(url, model, key, maxTokens)
	expect.NoError(t, err)
	return m
}

func (p provider) start(t *testing.T, script mt.Script) (agent.Model, *mt.Server) {
	t.Helper()
	server := mt.Start(t, script)
	return p.at(t, server.URL, "org/m", mt.Key, 0), server
}

var tools = []agent.Tool{
	{Name: "read", Description: "Reads.", Schema: json.RawMessage(`{"type":"object","properties":{"n":{"maximum":9007199254740993}}}`)},
	{Name: "list"},
}

func task() agent.Request {
	return agent.Request{Instructions: "rules", Messages: []agent.Message{{Text: "<go>"}}, Tools: tools}
}

func call(t *testing.T, m agent.Model, req agent.Request) agent.Reply {
	t.Helper()
	reply, err := m.Call(t.Context(), req)
	expect.NoError(t, err)
	return reply
}

func failure(t *testing.T, m agent.Model, req agent.Request) (agent.Reply, *agent.CallError) {
	t.Helper()
	reply, err := m.Call(t.Context(), req)
	callError, ok := errors.AsType[*agent.CallError](err)
	if !ok {
		t.Fatalf("got %+v, %v; want a CallError", reply, err)
	}
	return reply, callError
}

// answer adds a reply and its results to the conversation, by way of JSON as a checkpoint does.
func answer(t *testing.T, req *agent.Request, reply agent.Reply) {
	t.Helper()
	var results agent.Message
	for _, c := range reply.Calls {
		results.Results = append(results.Results, agent.ToolResult{ID: c.ID, Text: "result of " + c.Arguments})
	}
	raw, err := json.Marshal(append(req.Messages, agent.Message{FromModel: true, Text: reply.Text, Calls: reply.Calls, Native: reply.Native}, results))
	expect.NoError(t, err)
	req.Messages = nil
	expect.NoError(t, json.Unmarshal(raw, &req.Messages))
}

func last(server *mt.Server) mt.Request {
	requests := server.Requests()
	return requests[len(requests)-1]
}

func body(r mt.Request) string { return fmt.Sprintf("%s", r.Fields) }

func TestTheRequest(t *testing.T) {
	each(t, func(t *testing.T, p provider) {
		server := mt.Start(t, mt.Replies(mt.Say("ok")))
		req := task()
		req.Messages = append(req.Messages,
			agent.Message{FromModel: true, Text: "looking", Calls: []agent.ToolCall{{ID: "a", Name: "read", Arguments: `{"n":1}`}, {ID: "b", Name: "list", Arguments: `{}`}}},
			agent.Message{Results: []agent.ToolResult{{ID: "a", Text: "no such", Failed: true}, {ID: "b"}}, Text: "hurry"})
		call(t, p.at(t, server.URL, "org/m", mt.Key, 77), req)
		got := last(server)
		expect.Equal(t, got.Messages, []mt.Message{
			{Role: "system", Content: "rules"},
			{Role: "user", Content: "<go>"},
			{Role: "assistant", Content: "looking", Calls: []mt.ToolCall{{ID: "a", Name: "read", Arguments: `{"n":1}`}, {ID: "b", Name: "list", Arguments: `{}`}}},
			{Role: "tool", CallID: "a", Content: "no such"},
			{Role: "tool", CallID: "b"},
			{Role: "user", Content: "hurry"},
		})
		expect.Equal(t, got.Tools, []mt.Offer{
			{Name: "read", Description: "Reads.", Parameters: tools[0].Schema},
			{Name: "list", Parameters: json.RawMessage(`{"properties":{},"type":"object"}`)},
		})
		key := strings.TrimPrefix(got.Header.Get("Authorization"), "Bearer ")
		if older := got.Header.Get("X-Api-Key"); older != "" && older != key {
			t.Errorf("X-Api-Key is %q, but the bearer token %q", older, key)
		}
		expect.Equal(t, []any{got.API, got.Model, key, string(got.Fields["stream"]), string(got.Fields[p.limitField])}, []any{p.api, "org/m", mt.Key, "true", "77"})
	})
}

func TestReplies(t *testing.T) {
	half := []mt.ToolCall{mt.Tool("list", "{}"), mt.Tool("read", `{"n":`)}
	for name, c := range map[string]struct {
		sent mt.Turn
		want agent.Reply
	}{
		"plain":             {mt.Turn{Text: "naïve 東京"}, agent.Reply{Text: "naïve 東京"}},
		"empty":             {mt.Turn{}, agent.Reply{}},
		"cut off":           {mt.Turn{Text: "hal", Finish: "length"}, agent.Reply{Text: "hal", Stop: agent.CutOff}},
		"cut off in a call": {mt.Turn{Calls: half, Finish: "length"}, agent.Reply{Stop: agent.CutOff}},
		"filtered":          {mt.Turn{Text: "hal", Finish: "content_filter"}, agent.Reply{Text: "stopped by a content filter", Stop: agent.Refused}},
		"cached":            {mt.Turn{Text: "hi", CacheRead: 600, CacheWrite: 200}, agent.Reply{Text: "hi", CacheReadTokens: 600, CacheWriteTokens: 200}},
		"odd arguments": {
			mt.Turn{Calls: []mt.ToolCall{{ID: "a", Name: "list"}, {ID: "b", Name: "read", Arguments: `{n: 1`}}},
			agent.Reply{Stop: agent.CalledTool, Calls: []agent.ToolCall{{ID: "a", Name: "list", Arguments: "{}"}, {ID: "b", Name: "read", Arguments: `{n: 1`}}},
		},
	} {
		t.Run(name, func(t *testing.T) {
			each(t, func(t *testing.T, p provider) {
				m, _ := p.start(t, mt.Replies(c.sent.Reply()))
				c.want.InputTokens, c.want.OutputTokens = mt.InputTokens, mt.OutputTokens
				expect.Equal(t, call(t, m, task()), c.want)
			})
		})
	}
}

// quirkMixtures returns every set of quirks that a server could have, from none to seven.
func quirkMixtures() []mt.Quirk {
	mixtures := []mt.Quirk{0}
	for _, q := range []mt.Quirk{
		mt.NoIndex, mt.ZeroIndex, mt.RepeatedName, mt.NoIDs, mt.ConstantID, mt.StopAfterCalls, mt.CumulativeUsage, mt.ObjectArguments, mt.ExtraFields,
	} {
		for _, mixture := range mixtures {
			mixtures = append(mixtures, mixture|q)
		}
	}
	const indexes, ids = mt.NoIndex | mt.ZeroIndex, mt.NoIDs | mt.ConstantID
	return slices.DeleteFunc(mixtures, func(q mt.Quirk) bool { return q&indexes == indexes || q&ids == ids })
}

// testQuirks tries the mixtures that have one of these numbers of quirks.
func testQuirks(t *testing.T, sizes ...int) {
	each(t, func(t *testing.T, p provider) {
		for _, q := range quirkMixtures() {
			if slices.Contains(sizes, bits.OnesCount(uint(q))) {
				t.Run(fmt.Sprintf("%010b", q), func(t *testing.T) { converse(t, p, q) })
			}
		}
	})
}

// slow_test.go has the sizes between.
func TestQuirksAloneInPairsAndAllTogether(t *testing.T) { testQuirks(t, 0, 1, 2, 7) }

// converse has two turns of several calls, and checks what came back to the server.
func converse(t *testing.T, p provider, q mt.Quirk) {
	// The second's halves meet at a brace, which mustn't be taken for the start of a call.
	calls := []mt.ToolCall{mt.Tool("read", `{"n":1}`), mt.Tool("read", `{"abcd":{"n":22}}`), mt.Tool("list", `{}`), mt.Tool("list", `{"n":"東"}`)}
	m, server := p.start(t, func(mt.Request) mt.Reply {
		return mt.Turn{Reasoning: "so so ", Text: "looking", Calls: calls, Quirks: q}.Reply()
	})
	req, ids := task(), map[string]bool{"": true}
	want := []mt.Message{{Role: "system", Content: "rules"}, {Role: "user", Content: "<go>"}}
	for range 2 {
		reply := call(t, m, req)
		expect.Equal(t, []any{reply.Text, reply.Stop, reply.InputTokens, reply.OutputTokens}, []any{"looking", agent.CalledTool, int64(mt.InputTokens), int64(mt.OutputTokens)})
		if len(reply.Calls) != len(calls) {
			t.Fatalf("got calls %+v", reply.Calls)
		}
		said, results := mt.Message{Role: "assistant", Content: "looking", Reasoning: "so so "}, []mt.Message{}
		for i, c := range reply.Calls {
			if ids[c.ID] {
				t.Errorf("the id %q is empty or taken", c.ID)
			}
			ids[c.ID] = true
			said.Calls = append(said.Calls, mt.ToolCall{ID: c.ID, Name: calls[i].Name, Arguments: calls[i].Arguments})
			results = append(results, mt.Message{Role: "tool", CallID: c.ID, Content: "result of " + calls[i].Arguments})
		}
		want = append(append(want, said), results...)
		answer(t, &req, reply)
	}
	call(t, m, req)
	expect.Equal(t, last(server).Messages, want)
	if q&mt.ExtraFields != 0 {
		expect.Equal(t, strings.Count(body(last(server)), `"extra_content":{"signature":"`+mt.Signature+`"}`), 2*len(calls))
	}
}

func TestAStreamThatEndsAnywhereEarlyIsNoReply(t *testing.T) {
	each(t, func(t *testing.T, p provider) {
		turn := mt.Turn{Reasoning: "hmm", Text: "hi", Calls: []mt.ToolCall{mt.Tool("read", `{"n":1}`)}, Quirks: mt.EndsEarly}
		events := turn.Events(p.api)
		for n := range len(events) + 1 {
			for _, abort := range []bool{false, true} {
				m, server := p.start(t, mt.Replies(mt.Reply{Events: events[:n], Abort: abort}))
				if reply, err := failure(t, m, task()); !err.Transient || reply.Calls != nil || len(server.Requests()) != 1 {
					t.Errorf("after %d events: got %+v, %+v in %d requests", n, reply, err, len(server.Requests()))
				}
			}
		}
		turn.Quirks |= mt.CumulativeUsage
		m, _ := p.start(t, mt.Replies(turn.Reply()))
		if reply, err := failure(t, m, task()); reply.InputTokens != mt.InputTokens || reply.OutputTokens == 0 || !strings.Contains(err.Error(), "ended early") {
			t.Errorf("the tokens of a broken stream: got %+v, %v", reply, err)
		}
	})
}

func TestAWholeReplyDoesNotDependOnTheConnection(t *testing.T) {
	each(t, func(t *testing.T, p provider) {
		events := mt.Turn{Text: "hi"}.Events(p.api)
		for _, sent := range []mt.Reply{{Events: events, Hang: true}, {Events: events, Abort: true}} {
			m, _ := p.start(t, mt.Replies(sent))
			expect.Equal(t, call(t, m, task()).Text, "hi")
		}
	})
}

func TestAServerThatDoesNotStream(t *testing.T) {
	each(t, func(t *testing.T, p provider) {
		m, _ := p.start(t, mt.Replies(mt.Reply{Status: 200, Body: map[mt.API]string{
			mt.Chat: `{"choices":[{"message":{"content":"hi","tool_calls":[{"id":"a","function":{"name":"read","arguments":"{}"}}]},"finish_reason":"tool_calls"}],
				"usage":{"prompt_tokens":9,"completion_tokens":1}}`,
			mt.Responses: `{"status":"completed","output":[{"type":"message","content":[{"type":"output_text","text":"hi"}]},
				{"type":"function_call","call_id":"a","name":"read","arguments":"{}"}],"usage":{"input_tokens":9,"output_tokens":1}}`,
			mt.Messages: `{"content":[{"type":"text","text":"hi"},{"type":"tool_use","id":"a","name":"read","input":{}}],"stop_reason":"tool_use",
				"usage":{"input_tokens":9,"output_tokens":1}}`,
		}[p.api]}))
		var live strings.Builder
		expect.Equal(t, call(t, m, agent.Request{Live: &live}), agent.Reply{
			Text: "hi", Calls: []agent.ToolCall{{ID: "a", Name: "read", Arguments: "{}"}}, Stop: agent.CalledTool, InputTokens: 9, OutputTokens: 1,
		})
		expect.Equal(t, live.String(), "hi")
	})
}

type liveFunc func(string)

func (f liveFunc) Write(p []byte) (int, error) {
	f(string(p))
	return len(p), nil
}

func TestTextAndProgressArriveBeforeTheStreamEnds(t *testing.T) {
	each(t, func(t *testing.T, p provider) {
		sent := mt.Turn{Reasoning: "hmm", Text: "hi", Quirks: mt.EndsEarly}.Reply()
		sent.Hang = true
		m, _ := p.start(t, mt.Replies(sent))
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
		defer cancel()
		var writes []string
		_, err := m.Call(ctx, agent.Request{Live: liveFunc(func(text string) {
			writes = append(writes, text)
			if text == "i" {
				cancel()
			}
		})})
		if err == nil || strings.Join(writes, "") != "hi" || slices.Index(writes, "h") < 3 {
			t.Errorf("got %q, %v", writes, err)
		}
	})
}
