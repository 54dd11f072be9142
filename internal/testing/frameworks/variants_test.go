//go:build interop

package frameworks

import (
	"fmt"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
)

const variantRoles = `
models:
  gpt: {api: openai, model: gpt-5.4, key_env: OPENAI_API_KEY}
  claude: {api: anthropic, model: claude-sonnet-4-6, key_env: ANTHROPIC_API_KEY}
roles:
  support: {worker: %s, models: [gpt, claude]}`

// variants serves a framework's worker in testdata.
type variants struct {
	rig   *rig.Rig
	model *modeltest.Server
	bill  *modeltest.Bill
}

func serveVariants(t *testing.T, f framework) variants {
	bill := &modeltest.Bill{}
	model := modeltest.Start(t, bill.Meter(support))
	r := machine(t, "testdata", model)
	r.Serve("--roles", r.Write("roles.yaml", fmt.Sprintf(variantRoles, f.variants)))
	return variants{r, model, bill}
}

// refund runs a ticket whose tool waits for approval, so that its replies are read both live and replayed.
// It returns the name of the exception that left the framework, if any did.
func (v variants) refund(t *testing.T, ticket, input string) (exception string) {
	t.Helper()
	t.Log(ticket)
	id := v.rig.Submit(fmt.Sprintf(`{steps: [{id: a, role: support, prompt: %s, input: %s}], output: "${{ [steps.a.output] }}"}`, ticket, input))
	v.rig.Do(0, "approve", v.rig.AwaitQuestion(id).ID)
	run := finished(t, v.rig, id)
	wantAnswers(t, run, statuses+", refunded", ticket)
	wantBilled(t, run.Usage, v.bill, ticket)
	return v.rig.Read(id + ".exception")
}

func TestAToolWaitsInStreamedAndWholeRunsOnEitherAPI(t *testing.T) {
	each(t, func(t *testing.T, f framework) {
		v, apis := serveVariants(t, f), []modeltest.API{f.api}
		if f.anthropic {
			apis = append(apis, modeltest.Messages)
		}
		var tickets []string
		for _, api := range apis {
			for _, stream := range []bool{false, true} {
				ticket, earlier := fmt.Sprintf("a refund by %s with stream %t", api, stream), len(v.model.Requests())
				tickets = append(tickets, ticket)
				want := "Waiting"
				if stream && f == vercel {
					want = "" // an aborted stream just ends
				}
				expect.Equal(t, v.refund(t, ticket, fmt.Sprintf("{anthropic: %t, stream: %t}", api == modeltest.Messages, stream)), want)
				for _, req := range v.model.Requests()[earlier:] {
					expect.Equal(t, []any{req.API, req.Stream}, []any{api, stream})
				}
			}
		}
		wantPaidOnce(t, v.bill, tickets...)
	})
}

// Without the task's signal, Vercel's SDK catches the wait, and tries to tell the model that the tool failed.
func TestAWaitThatAFrameworkCatchesCostsNothing(t *testing.T) {
	t.Parallel()
	v := serveVariants(t, vercel)
	expect.Equal(t, v.refund(t, "a refund", "{ignoreSignal: true}"), "AI_APICallError")
	wantPaidOnce(t, v.bill, "a refund")
}
