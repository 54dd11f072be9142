package conformance

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/reviews"
	"example.com/rostrum/runs"
)

func fields(names ...string) list {
	program := op("each")
	for _, name := range names {
		program = append(program, op("field", name))
	}
	return program
}

var taskCases = group{
	"has its fields": func(t *testing.T, f *fleet) {
		program := fields("run", "step", "role", "attempt", "round", "goal", "prompt", "item", "needs", "acceptance", "schema")
		r := f.submit(t, object{"description": "the goal", "steps": list{
			object{"id": "first", "role": "echo", "input": object{"n": 1}},
			f.step(program, object{
				"needs": "first", "prompt": "the prompt", "for_each": list{false}, "acceptance": list{"good"}, "output": object{"type": "array"},
			}),
		}})
		r.returns(list{list{
			r.id, "a[0]", f.role, 1, 1, "the goal", "the prompt", false, object{"first": object{"n": 1}}, list{"good"}, object{"type": "array"},
		}})
	},

	"has empty fields": func(t *testing.T, f *fleet) {
		f.start(t, op("each",
			fields("goal", "prompt"), fields("item", "schema", "previous", "consult", "review"),
			fields("needs", "acceptance", "feedback", "answers", "delegations"),
		)).returns(list{list{"", ""}, make(list, 5), list{object{}, list{}, list{}, list{}, list{}}})
	},

	"is reviewed and reworked": func(t *testing.T, f *fleet) {
		keys := newFile(t)
		program := op("each", op("once", "a", keys.append(op("field", "key"))), op("field", "round"), op("field", "previous"), op("field", "feedback"))
		var output []json.RawMessage
		f.start(t, program, object{"prompt": "the brief", "reviews": list{object{"id": "judge", "role": f.role}}}).decode(&output)
		expect.Equal(t, toJSON(output[:3]), `[2,2,[1,1,null,[]]]`)
		expect.Equal(t, len(slices.Compact(keys.lines())), 2)

		var feedback []reviews.Feedback
		var review object
		expect.NoError(t, json.Unmarshal(output[3], &feedback))
		expect.NoError(t, json.Unmarshal([]byte(feedback[0].Findings[0].Text), &review))
		expect.Equal(t, toJSON(review), `{"brief":"the brief","candidate":[1,1,null,[]],"checklist":[],"id":"judge"}`)
	},

	"returns any JSON": func(t *testing.T, f *fleet) {
		for _, value := range (list{nil, false, 0, -1.5, "", "é😀\u2028\n\x00", object{"a": list{1, nil, object{}}}}) {
			f.start(t, value).returns(value)
		}
		f.start(t, op("print", "returns nothing")).returns(nil)
		f.start(t, op("repeat", "é", 2<<20)).returns(strings.Repeat("é", 2<<20))
	},

	"survives a lone surrogate": func(t *testing.T, f *fleet) {
		lone := op("surrogate")
		r := f.start(t, op("each", op("print", lone), op("status", lone), op("once", "a", lone), lone))
		r.returns(list{nil, nil, "a\ufffdb", "a\ufffdb"})
		expect.Equal(t, r.log("a"), "a\ufffdb\n")
	},

	"runs beside others with a log of its own": func(t *testing.T, f *fleet) {
		arrived, gate, item := newFile(t), newFile(t), op("field", "item")
		items := []string{"ant", "bee", "cat", "doe"}
		r := f.start(t, op("each",
			op("pid"), op("print", item), arrived.append(item), gate.exists(), op("print_error", item), op("once", "a", op("print", item)), op("log", item),
		), object{"for_each": items})
		arrived.await(len(items))
		gate.create()
		var outputs []list
		r.decode(&outputs)
		for i, item := range items {
			expect.Equal(t, outputs[i][0], outputs[0][0])
			expect.Equal(t, r.log(fmt.Sprintf("a[%d]", i)), strings.Repeat(item+"\n", 4))
		}
	},

	"shows its log and status while it runs": func(t *testing.T, f *fleet) {
		gate := newFile(t)
		r := f.start(t, op("each", op("print", op("env", secretName)), op("print", "so far"), op("status", "thinking"), gate.exists()))
		expect.Until(t, "the status and the log", func() bool { return r.now().Doing == "thinking" && strings.Contains(r.log("a"), "so far") })
		gate.create()
		r.ends(runs.Succeeded)
		expect.Has(t, r.log("a"), "!"+secret)
	},

	"does not see the worker's key": func(t *testing.T, f *fleet) {
		f.start(t, op("each", op("env", "ROSTRUM_WORKER_PORT"), op("env", "ROSTRUM_WORKER_KEY"))).returns(list{nil, nil})
	},

	"works in a workspace": func(t *testing.T, f *fleet) {
		machine, _ := f.machine(t, nil, nil)
		expect.Script(t, machine.Dir, "mkdir project; echo base >project/notes")
		id := machine.Submit(toJSON(object{"workspace": object{"path": "project"}, "steps": list{
			f.step(op("each", op("once", "a", op("append", "notes", "before")), op("ask", "Go on?"), op("append", "notes", "after"))),
			object{"id": "read", "needs": "a", "run": "cat notes"},
		}}))
		run{t, f.client, id}.answer("Go on?", "yes").returns(list{2, "yes", 3})
		expect.Equal(t, string(expect.Must(f.client.Output(t.Context(), id, "read"))), `"base\nbefore\nafter"`)
	},

	"calls the role's models": func(t *testing.T, f *fleet) {
		provider := modeltest.Start(t, func(modeltest.Request) modeltest.Reply { return modeltest.Say("from the model") })
		f = f.apart(t, object{"models": list{"gpt", "claude"}}, object{
			"gpt":    object{"api": "openai", "model": "gpt", "base_url": provider.URL},
			"claude": object{"api": "anthropic", "model": "claude", "base_url": strings.TrimSuffix(provider.URL, "/v1")},
		})
		request := func(model string) object {
			return object{"model": model, "max_tokens": 200, "messages": list{object{"role": "user", "content": "Hello"}}}
		}
		r := f.start(t, op("each", op("post", "openai", "/chat/completions", request("gpt")), op("post", "anthropic", "/v1/messages", request("claude"))))
		var answers []string
		r.decode(&answers)
		expect.EachHas(t, answers, "from the model", "from the model")
		expect.Equal(t, r.count(ledger.ModelCalled), 2)
	},

	"names the setting for a model that the role lacks": func(t *testing.T, f *fleet) {
		for _, api := range []string{"openai", "anthropic"} {
			f.start(t, op("field", api), object{"retries": 1}).fails(1, api, "`models`")
		}
	},
}
