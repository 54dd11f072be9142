package conformance

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

var failureCases = group{
	"is retried and has its stack in the log": func(t *testing.T, f *fleet) {
		r := f.start(t, op("fail", "out of luck"), object{"retries": 2}).fails(3, "out of luck", "!\n")
		expect.Has(t, r.log("a"), "out of luck", "evaluate")
	},

	"that is permanent is not retried": func(t *testing.T, f *fleet) {
		r := f.start(t, op("once", "a", op("permanent", "no such ticket")), object{"retries": 2}).fails(1)
		expect.Equal(t, r.now().Error, "no such ticket")
	},

	"can replace the backoff": func(t *testing.T, f *fleet) {
		f.start(t, op("retry_after", "busy", 0.01), object{"retries": 1, "backoff": object{"initial": "1h", "max": "1h"}}).fails(2, "busy")
	},

	"of an output that is not JSON": func(t *testing.T, f *fleet) {
		f.start(t, op("each", op("not_json")), object{"retries": 1}).fails(1, "JSON")
	},

	"of an output that is too large": func(t *testing.T, f *fleet) {
		f.apart(t, nil, nil).start(t, op("repeat", "x", 66<<20), object{"retries": 1}).fails(1, "64 MiB")
	},

	"of an output that holds a secret": func(t *testing.T, f *fleet) {
		f.start(t, op("env", secretName)).fails(1, secretName, "!"+secret)
	},

	"with a secret where its text is cut": func(t *testing.T, f *fleet) {
		f.start(t, op("permanent", op("join", op("repeat", "x", 1000-len(secret)+1), op("env", secretName), op("repeat", "x", 5000)))).
			fails(1, "[secret]", "!"+secret[:len(secret)/2])
	},

	"by a cancel reaches one task": func(t *testing.T, f *fleet) {
		ran, gate := newFile(t), newFile(t)
		program := op("catch", op("each", ran.append("began"), op("once", "a", gate.exists())), ran.append("cancelled"))
		doomed := f.start(t, program)
		ran.await(1)
		spared := f.start(t, program)
		ran.await(2)
		doomed.cancel()
		ran.await(3)
		gate.create()
		spared.returns(list{2, nil})
		doomed.ends(runs.Cancelled)
		ran.has("began", "began", "cancelled")
	},

	"by a timeout cancels the handler": func(t *testing.T, f *fleet) {
		ran := newFile(t)
		r := f.apart(t, nil, nil).start(t, op("catch", newFile(t).exists(), ran.append("cancelled")), object{"timeout": "2s"}).fails(1, "time")
		ran.await(1)
		expect.Equal(t, r.count(ledger.AttemptLost), 0)
	},

	"keeps the end of a long log": func(t *testing.T, f *fleet) {
		r := f.start(t, op("each", op("print", op("repeat", "flood ", 1<<20)), op("print", "last words"), op("fail", "drowned"))).fails(1)
		_, end, _ := strings.Cut(r.log("a"), "last words\n")
		expect.Has(t, end, "drowned")
	},
}
