package conformance

import (
	"slices"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

var onceCases = group{
	"gives the nth call of a name the nth result": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		a, b := op("once", "a", ran.append("a")), op("once", "b", ran.append("b"))
		f.start(t, op("by_attempt", op("each", a, b, a, op("ask", "Go on?")), op("each", b, a, a, a))).
			answer("Go on?", "yes").returns(list{2, 1, 3, 4})
	},

	"follows its arguments when calls come in another order": func(t *testing.T, f *fleet) {
		once := func(who string) list { return op("once", "a", op("join", who, "'s")) }
		f.start(t, op("by_attempt", op("each", once("ann"), once("bob"), op("ask", "Go on?")), op("each", once("bob"), once("cat"), once("ann")))).
			answer("Go on?", "yes").returns(list{"bob's", "cat's", "ann's"})
	},

	"keeps to its own branch when that comes in another order": func(t *testing.T, f *fleet) {
		order := func(who string) list { return op("once", "order", op("once", "charge", who)) }
		f.start(t, op("by_attempt", op("each", order("ann"), op("ask", "Go on?")), op("together", order("bob"), order("ann")))).
			answer("Go on?", "yes").returns(list{"bob", "ann"})
	},

	"fails when it turns out to have had another's result": func(t *testing.T, f *fleet) {
		ann, bob := op("once", "a", "ann"), op("once", "a", "bob")
		f.start(t, op("by_attempt", op("each", ann, op("ask", "Go on?")), op("each", bob, ann))).
			answer("Go on?", "yes").fails(2, "give each its own name")
	},

	"goes by its number when its arguments have changed": func(t *testing.T, f *fleet) {
		r := f.start(t, op("by_attempt", op("each", op("once", "a", "then"), op("ask", "Go on?")), op("once", "a", "now"))).
			answer("Go on?", "yes").returns("then")
		expect.Has(t, r.log("a"), "saved for other arguments")
	},

	"saves null": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		f.start(t, op("each", op("once", "a", op("print", ran.append("a"))), op("ask", "Go on?"))).answer("Go on?", "yes").returns(list{nil, "yes"})
		ran.has("a")
	},

	"counts concurrent calls as made and not as ended": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		slow := op("once", "a", op("each", ran.exists(), ran.append("slow")))
		quick := op("each", op("once", "a", "quick"), op("by_attempt", ran.append("quick"), 1))
		f.start(t, op("each", op("together", slow, quick), op("ask", "Go on?"))).
			answer("Go on?", "yes").returns(list{list{list{nil, 2}, list{"quick", 1}}, "yes"})
		ran.has("quick", "slow")
	},

	"keeps nested calls apart": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		inner := op("once", "a", ran.append("a"))
		f.start(t, op("each", op("once", "outer", op("each", inner, inner)), inner, op("ask", "Go on?"))).
			answer("Go on?", "yes").returns(list{list{1, 2}, 3, "yes"})
		ran.has("a", "a", "a")
	},

	"runs again if it failed": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		failing := op("catch", op("once", "a", op("each", ran.append("failing"), op("fail", "no"))), "caught")
		f.start(t, op("each", failing, op("once", "a", ran.append("sound")), op("ask", "Go on?"))).
			answer("Go on?", "yes").returns(list{"caught", 2, "yes"})
		ran.has("failing", "sound", "failing")
	},

	"runs again in a retry with the same key": func(t *testing.T, f *fleet) {
		keys := newFile(t)
		once := op("once", "a", keys.append(op("field", "key")))
		f.start(t, op("by_attempt", op("each", once, op("fail", "flaky")), once), object{"retries": 1}).returns(2)
		expect.Equal(t, len(slices.Compact(keys.lines())), 1)
	},

	"is kept through a loss": func(t *testing.T, f *fleet) {
		once := op("once", "a", newFile(t).append("a"))
		r := f.apart(t, nil, nil).start(t, op("by_attempt", op("each", once, op("exit")), once)).returns(1)
		expect.Equal(t, r.count(ledger.AttemptLost), 1)
	},

	"is kept through a drain": func(t *testing.T, f *fleet) {
		f = f.apart(t, nil, nil)
		ran := newFile(t)
		once := op("once", "a", ran.append("a"))
		r := f.start(t, op("by_attempt", op("each", once, ran.append("saved"), newFile(t).exists()), once))
		ran.await(2)
		f.executor.Signal(syscall.SIGTERM).Exits(0)
		machine, roles := f.machine(t, nil, nil)
		machine.Executor(f.role+"-next", "--roles", roles)
		expect.Equal(t, r.returns(1).count(ledger.AttemptReleased), 1)
	},

	"is kept through a pause": func(t *testing.T, f *fleet) {
		ran, gate := newFile(t), newFile(t)
		r := f.start(t, op("each", op("once", "a", ran.append("a")), gate.exists(), op("ask", "Go on?")))
		ran.await(1)
		expect.Must(f.client.Pause(t.Context(), r.id))
		gate.create()
		r.answer("Go on?", "yes")
		expect.Must(f.client.Resume(t.Context(), r.id, runs.Limits{}))
		r.returns(list{1, nil, "yes"})
	},

	"refuses a secret": func(t *testing.T, f *fleet) {
		f.start(t, op("catch", op("print", op("once", "a", op("env", secretName))), "caught"), object{"retries": 1}).
			fails(1, secretName, "!"+secret)
	},

	"refuses what is not JSON": func(t *testing.T, f *fleet) {
		f.start(t, op("once", "fetch", op("not_json")), object{"retries": 1}).fails(1, "fetch", "JSON")
	},
}
