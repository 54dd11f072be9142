package conformance

import (
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func echo(input any) object { return object{"role": "echo", "input": input} }

var waitCases = group{
	"frees the slot": func(t *testing.T, f *fleet) {
		f = f.apart(t, object{"slots": 1}, nil)
		r := f.start(t, op("each", op("ask", "Which?"), op("delegate", object{"role": f.role, "prompt": "Do it", "input": op("field", "prompt")})))
		r.question("Which?")
		f.start(t, "meanwhile").returns("meanwhile")
		r.answer("Which?", "north").returns(list{"north", list{object{"output": "Do it"}}})
		expect.Equal(t, r.count(ledger.AttemptFailed), 0)
		expect.Equal(t, r.log("a"), "")
	},

	"for approval returns true or false": func(t *testing.T, f *fleet) {
		r := f.start(t, op("each", op("approve", "Build?"), op("approve", "Ship?")))
		expect.NoError(t, f.client.Approve(t.Context(), r.question("Build?"), ""))
		expect.NoError(t, f.client.Reject(t.Context(), r.question("Ship?"), "not today"))
		r.returns(list{true, false})
	},

	"asks the same text twice": func(t *testing.T, f *fleet) {
		ask := op("ask", "Next?")
		f.start(t, op("each", ask, ask)).answer("Next?", "one").answer("Next?", "two").returns(list{"one", "two"})
	},

	"asks anew when the text has changed": func(t *testing.T, f *fleet) {
		f.start(t, op("ask", op("by_attempt", "Pay 10?", "Pay 20?"))).answer("Pay 10?", "old").answer("Pay 20?", "new").returns("new")
	},

	"asks side by side": func(t *testing.T, f *fleet) {
		f.start(t, op("together", op("ask", "Left?"), op("ask", "Right?"))).answer("Left?", "l").answer("Right?", "r").returns(list{"l", "r"})
	},

	"may be answered by a role": func(t *testing.T, f *fleet) {
		answer := list{"Which?", object{"brief": "the brief"}}
		f.start(t, op("each", op("ask", "Which?"), op("field", "answers")), object{"prompt": "the brief", "questions": object{"role": f.role}}).
			returns(list{answer, list{object{"question": "Which?", "answer": answer}}})
	},

	"delegates and gets outputs and errors": func(t *testing.T, f *fleet) {
		var results []object
		f.start(t, op("delegate", echo(1), object{"role": f.role, "input": op("permanent", "hopeless")})).decode(&results)
		expect.Equal(t, results[0], object{"output": 1.0})
		expect.Has(t, toJSON(results[1]), `{"error":`, "hopeless", "!output")
	},

	"delegates the same twice and what has changed anew": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		count := op("delegate", object{"role": f.role, "input": ran.append("child")})
		f.start(t, op("each", op("delegate", op("by_attempt", echo("old"), echo("new"))), count, count)).
			returns(list{list{object{"output": "new"}}, list{object{"output": 1}}, list{object{"output": 2}}})
	},

	"delegates nothing": func(t *testing.T, f *fleet) {
		f.start(t, op("delegate")).returns(list{})
	},

	"inside a once keeps its own answer": func(t *testing.T, f *fleet) {
		ask, ran := op("ask", "Which?"), newFile(t)
		f.start(t, op("each", op("once", "outer", op("each", op("once", "a", ran.append("a")), ask)), ask)).
			answer("Which?", "inner").answer("Which?", "outer").returns(list{list{1, "inner"}, "outer"})
	},

	"lets a once beside it end": func(t *testing.T, f *fleet) {
		ran, gate := newFile(t), newFile(t)
		slow := op("once", "a", op("each", ran.append("began"), gate.exists(), ran.append("ended")))
		r := f.start(t, op("together", slow, op("ask", "Which?")))
		ran.await(1)
		gate.create()
		r.answer("Which?", "north").returns(list{list{1, nil, 2}, "north"})
		ran.has("began", "ended")
	},

	"holds when it is swallowed": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		r := f.start(t, op("each", op("catch", op("ask", "Which?"), "swallowed"), op("catch", op("once", "a", ran.append("a")), "swallowed")))
		r.question("Which?")
		expect.Equal(t, len(ran.lines()), 0)
		r.answer("Which?", "north").returns(list{"north", 1})
	},

	"holds when the handler carries on": func(t *testing.T, f *fleet) {
		f.start(t, op("catch", op("ask", "Which?"), newFile(t).exists())).answer("Which?", "north").returns("north")
	},

	"with a bad argument fails alone": func(t *testing.T, f *fleet) {
		for _, program := range (list{op("ask", 1), op("once", 1, 1), op("delegate", object{"role": 1}), op("delegate", "echo")}) {
			r := f.start(t, program)
			r.ends(runs.Failed)
			expect.Equal(t, r.count(ledger.AttemptLost), 0)
		}
	},
}
