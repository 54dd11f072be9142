package conformance

import (
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/proctest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

var processCases = group{
	"is replaced when a handler won't stop": func(t *testing.T, f *fleet) {
		f = f.apart(t, nil, nil)
		ran, gate, first := newFile(t), newFile(t), f.pid(t)
		bystander := f.start(t, op("each", ran.append("bystander"), gate.exists(), op("pid")))
		ran.await(1)
		stuck := f.start(t, op("each", ran.append("stuck"), op("hang")))
		ran.await(2)
		stuck.cancel()
		f.executor.Await("replacing the worker")
		next := f.start(t, op("pid"))
		gate.create()
		bystander.returns(list{1, nil, first})
		proctest.AwaitEnd(t, first)
		var second int
		next.decode(&second)
		expect.Equal(t, second == first, false)
	},

	"is stopped when a handler has blocked the others": func(t *testing.T, f *fleet) {
		f = f.apart(t, nil, nil)
		ran := newFile(t)
		bystander := f.start(t, op("by_attempt", op("each", ran.append("bystander"), newFile(t).exists()), "again"))
		ran.await(1)
		stuck := f.start(t, op("each", ran.append("stuck"), op("block")))
		ran.await(2)
		stuck.cancel()
		expect.Has(t, bystander.returns("again").log("a"), "blocked its event loop")
	},

	"is started again when it dies": func(t *testing.T, f *fleet) {
		f = f.apart(t, nil, nil)
		ran := newFile(t)
		bystander := f.start(t, op("by_attempt", op("each", ran.append("began"), newFile(t).exists()), "again"))
		ran.await(1)
		culprit := f.start(t, op("by_attempt", op("each", op("print", "last words"), op("exit")), "again"))
		for _, r := range []run{bystander, culprit} {
			r.returns("again")
			expect.Equal(t, []int{r.count(ledger.AttemptLost), r.count(ledger.AttemptFailed)}, []int{1, 0})
		}
		expect.Has(t, culprit.log("a"), "last words")
	},

	"dies with its executor": func(t *testing.T, f *fleet) {
		f = f.apart(t, nil, nil)
		ran, pid := newFile(t), f.pid(t)
		r := f.start(t, op("each", ran.append("began"), op("hang")))
		ran.await(1)
		f.executor.Kill()
		proctest.AwaitEnd(t, pid)
		r.cancel()
		r.ends(runs.Cancelled)
	},

	"that can't start is refused": func(t *testing.T, f *fleet) {
		machine, roles := f.machine(t, nil, nil)
		machine.Command("executor", "check", "--roles", roles).Start().Exits(0).Shows(f.role + ": ok")
		machine, roles = f.machine(t, object{"worker": append(f.command, "broken")}, nil)
		machine.Command("executor", "check", "--roles", roles).Start().Exits(2).Says("no_such_module")
		machine.Command("executor", "--roles", roles).Start().Exits(2).Says("no_such_module")
	},
}
