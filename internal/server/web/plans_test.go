//go:build browser

package web_test

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/runs"
)

func apply(r *rig.Rig, plan string) { r.Do(0, "plan", "apply", r.Write("plan.yaml", plan)) }

// becomeAdmin trades the link's session for a token with that scope.
func becomeAdmin(r *rig.Rig, b *tab) {
	b.t.Helper()
	b.click("button", "Sign out")
	b.paste("[name=token]", strings.TrimSpace(r.Do(0, "token", "create", "boss", "--scope", "admin").Stdout()))
	b.click("button", "Sign in")
	b.sees(".bar a", "Plans")
}

// deliver posts to a hook that takes hookSecret as a token, and insists on the status of the answer.
func deliver(t *testing.T, server *rig.Process, plan, body string, want int) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.API()+"/hooks/"+plan, strings.NewReader(body))
	expect.NoError(t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + hookSecret}, "Content-Type": {"application/json"}}
	resp, err := http.DefaultClient.Do(req)
	expect.NoError(t, err)
	expect.NoError(t, resp.Body.Close())
	if resp.StatusCode != want {
		t.Fatalf("the delivery of %s got %d, want %d", body, resp.StatusCode, want)
	}
}

func TestStartingAStoredPlan(t *testing.T) {
	r, _, b := signedIn(t)
	b.do(chromedp.KeyEvent("p"))
	b.sees(".empty .command", "orchestrator plan apply")
	b.sees(".empty .command", "orchestrator budget set")
	const plan = `
name: deploy
title: Deploy ${{ inputs.app }}
labels: {team: web}
inputs: {app: {type: string}, size: {enum: ["1", 1]}, dry: {type: boolean, default: true}, big: {type: integer}}
on: {schedule: {cron: "0 3 29 2 *", inputs: {app: a, size: 1, big: 1}}}
steps: []
output: ${{ inputs }}`
	apply(r, plan)
	b.sees(".stored tr", "0 3 29 2 *")
	b.click(".stored a", "deploy")
	b.sees(".verbatim", "title: Deploy ${{ inputs.app }}")
	b.until(`document.querySelectorAll(".times time[datetime*='-02-29T03']").length == 5`)
	b.sees(".commands", "orchestrator plan disable deploy")
	b.until(`!document.querySelector(".heading button")`)

	b.paste(`[name="input.app"]`, "shop")
	apply(r, plan+"\ndescription: Revised")
	b.sees(".facts div", "Revision2")
	b.until(`document.querySelector('[name="input.size"]').selectedIndex = 2`)
	for _, mistake := range []struct{ field, wrong, says, right string }{
		{"labels", "by", `"by" must be KEY=VALUE`, "by=hand\nsum = a=b"},
		{"priority", "high", "must be a whole number", "-3"},
		{"input.big", "many", "big", "9007199254740993"},
	} {
		field := fmt.Sprintf("[name=%q]", mistake.field)
		b.paste(field, mistake.wrong)
		b.click("button", "Start")
		b.sees(".form .notice", mistake.says)
		b.paste(field, mistake.right)
	}
	runsAre(r, b, 0)

	first := b.aim("button", "Start")
	b.press(first)
	b.press(first.again(0.08, 2))
	b.sees("h1", "Deploy shop")
	b.runIs("succeeded")
	runsAre(r, b, 1)
	b.sees(".facts div", "Priority-3")
	b.sees(".facts div", "deploy, revision 2")
	b.until(`[...document.querySelectorAll(".label")].map((e) => e.textContent) == "by=hand,sum=a=b,team=web"`)
	r.Do(0, "output", "@latest").Shows(`"big":9007199254740993`, `"size":1`, `"dry":true`)

	b.click(".facts a", "deploy")
	b.sees(".runs", "Deploy shop")
	b.do(chromedp.Reload())
	b.sees(".runs", "Deploy shop")
	r.Do(0, "plan", "remove", "deploy")
	b.sees(".empty", "There is no such plan")
	b.until(`!document.querySelector(".form").checkVisibility()`)
	b.do(chromedp.KeyEvent(kb.Escape))
	b.sees(".empty", "No stored plans yet")
}

func TestAnAdminStoresDisablesAndRemovesAPlan(t *testing.T) {
	r, _, b := signedIn(t)
	const plan = `{name: nightly, on: {schedule: {cron: "0 3 1 1 *", zone: Asia/Tokyo}}, steps: []}`
	b.visit("/new")
	b.paste("[name=plan]", plan)
	b.until(`document.querySelectorAll(".times time[datetime*='-12-31T18']").length == 5`)
	b.sees(".commands", "orchestrator plan apply")
	b.until("!"+findByText, "button", "Store")

	becomeAdmin(r, b)
	b.click("button", "Store")
	b.sees(".name .badge", "enabled")
	b.until(`!document.querySelector(".commands")`)
	b.click("button", "Disable")
	b.sees(".name .badge", "disabled")
	if rig.JSON[[]runs.StoredPlan](r.Do(0, "plan", "list", "--json"))[0].Enabled {
		t.Error("the plan is still enabled")
	}
	b.click("button", "Enable")
	b.sees(".name .badge", "enabled")

	b.click("button", "Edit")
	b.until(`document.querySelector("[name=plan]")?.value == %s`, plan)
	b.paste("[name=plan]", `{name: nightly, steps: []}`)
	b.click("button", "Store")
	b.click("dialog button", "Store the plan")
	b.sees(".facts div", "Revision2")
	b.sees(".facts div", "by boss")
	b.click("button", "Remove")
	b.click("dialog button", "Remove the plan")
	b.sees(".empty", "No stored plans yet")
}

func TestAPlanShowsWhatItsTriggersDid(t *testing.T) {
	r, server, b := signedIn(t)
	apply(r, `{name: busy, on: {schedule: {every: 1s}}, steps: [{id: a, wait: never}]}`)
	apply(r, `
name: hooked
inputs: {n: {type: integer}}
on: {webhook: {verify: token, secret_env: HOOK_SECRET, if: "${{ event.body.n != 0 }}", inputs: {n: "${{ event.body.n }}"}}}
steps: []`)
	deliver(t, server, "hooked", `{"n": 1}`, http.StatusAccepted)
	deliver(t, server, "hooked", `{"n": 0}`, http.StatusNoContent)
	deliver(t, server, "hooked", `{"n": "x"}`, http.StatusUnprocessableEntity)
	b.visit("/plans")
	b.sees(".stored tr:has([href*=busy])", "skipped")
	b.sees(".stored tr:has([href*=hooked])", "refused")
	b.click(".stored a", "hooked")
	b.sees(".triggers", "/hooks/hooked")
	b.until(`[...document.querySelectorAll(".firings .badge")].map((e) => e.textContent) == "refused,skipped,started"`)
	b.sees(".firings .reason", "inputs")
	b.click(".firings a", "")
	b.sees(".facts div", "Triggerwebhook")

	b.visit("/plans?plan=busy")
	b.sees(".firings tr", "skipped ×")
	b.click(".runs a", "busy")
	b.sees(".facts div", "Triggerschedule, for ")
}

func TestPlansThatAreLoadingOrFailedDoNotLookEmpty(t *testing.T) {
	held, fail := context.WithCancel(t.Context())
	defer fail()
	_, b := signedInThrough(t, func(w http.ResponseWriter, req *http.Request, server http.Handler) {
		if req.URL.Path != "/v1/plans" && req.URL.Path != "/v1/budgets" {
			server.ServeHTTP(w, req)
			return
		}
		<-held.Done()
		w.WriteHeader(http.StatusInternalServerError)
	})
	b.visit("/plans")
	b.until(`document.querySelectorAll(".plans .loading").length == 2 && !document.querySelector(".empty")`)
	fail()
	b.sees(".notice", "The plans can't be listed")
	b.sees(".notice", "The budgets can't be listed")
	b.until(`!document.querySelector(".loading, .empty")`)
}

func TestTenThousandPlans(t *testing.T) {
	r, _, b := signedIn(t)
	const plans, writers = 10_000, 50
	c := r.Client()
	var wg sync.WaitGroup
	for first := range writers {
		wg.Go(func() {
			for i := first; i < plans; i += writers {
				if _, err := c.ApplyPlan(t.Context(), fmt.Appendf(nil, `{name: p%04d, on: {schedule: {cron: "0 3 29 2 *"}}, steps: []}`, i)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	wg.Wait()
	b.visit("/plans")
	b.sees(".stored tbody tr:last-child", "p0049")
	b.click("a", "More")
	b.sees(".stored tbody tr:first-child", "p0050")
	b.do(chromedp.KeyEvent("/"))
	b.paste("[type=search]:focus", "999")
	b.sees(".stored tbody tr:first-child", "p0999")
	b.click(".stored a", "p9999")
	b.sees("h1", "p9999")
	b.click("a", "All plans")
	b.until(`document.querySelector("[type=search]")?.value == "999"`)
	b.until(`performance.getEntriesByType("resource").every((e) => e.decodedBodySize < 50_000)`)
}

func TestABudgetShowsWhatIsLeftAndWhoWaits(t *testing.T) {
	r, _, b := signedIn(t)
	maps.Copy(r.Env, modeltest.Start(t, modeltest.Replies(modeltest.Say("Done."))).Env())
	r.Executor("agents", "--role", "agent")
	r.Do(0, "budget", "set", "web", "--tokens", "5", "--per", "month", "--zone", "Europe/Berlin", "--label", "team=web")
	run := r.Submit(`{labels: {team: web}, steps: [{id: a, prompt: Go.}]}`)
	b.visit("/runs/" + run + "?step=a&tab=attempts")
	b.sees(".story", "waits for budget web")
	b.sees(".panel .facts", "Budget resets")
	b.click(".summary .notice a", "web")
	b.sees(".budget", "5 left of 5 tokens")
	b.sees(".budget", "1 task waiting")
	b.sees(".commands", "orchestrator budget set web --tokens 5 --per month --zone Europe/Berlin --label team=web")
	b.until(`!document.querySelector(".form")`)

	becomeAdmin(r, b)
	b.paste("[name=tokens]", "lots")
	b.click("button", "Set")
	b.sees(".form .notice", "must be a whole number")
	b.paste("[name=tokens]", "1000000")
	b.click("button", "Set")
	r.AwaitStep(run, "a", runs.Succeeded)
	budget := rig.JSON[[]runs.Budget](r.Do(0, "budget", "list", "--json"))[0]
	if budget.Spent.Tokens == 0 || budget.Per != "month" || budget.Zone != "Europe/Berlin" || budget.Labels["team"] != "web" {
		t.Errorf("the budget is now %+v", budget)
	}
	b.until(`document.querySelector(".gauge b")?.textContent == (%s).toLocaleString("en")`, 1_000_000-budget.Spent.Tokens)

	b.click("a", "New budget")
	b.paste("[name=name]", "all")
	b.paste("[name=usd]", "12.5")
	b.paste("[name=zone]", "Mars/Olympus")
	b.click("button", "Set")
	b.sees(".form .notice", "Mars/Olympus")
	b.paste("[name=zone]", "UTC")
	b.click("button", "Set")
	b.sees(".budget", "$12.50 left of $12.50")
	b.click(".budget a", "all")
	b.click("button", "Remove")
	b.click("dialog button", "Remove the budget")
	b.until(`document.querySelector(".columns") && [...document.querySelectorAll(".budget header a")].map((e) => e.textContent) == "web"`)
}

func TestWhatSendersWriteStaysTextAndInItsPlace(t *testing.T) {
	const markup = `<img src=x onerror=window.ran=1>`
	r, server, b := signedIn(t)
	apply(r, `
name: hooked
title: ${{ inputs.text }}
labels: {a: "${{ inputs.text }}", b: "${{ inputs.text }}"}
concurrency: {key: "${{ inputs.text }}"}
inputs: {text: {type: string}}
on: {webhook: {verify: token, secret_env: HOOK_SECRET, inputs: {text: "${{ event.body.text }}"}}}
steps: [{id: a, wait: never}]`)
	body := fmt.Sprintf(`{"text": %q}`, markup+strings.Repeat("W", 160))
	deliver(t, server, "hooked", body, http.StatusAccepted)
	deliver(t, server, "hooked", body, http.StatusAccepted)
	for _, width := range []int64{1400, 360} {
		b.resize(width, 800)
		for _, place := range [][2]string{
			{"/", ".title b"}, {"/runs/@latest", "h1"}, {"/plans?plan=hooked", ".runs .label"},
			{"/runs/@latest?view=ledger", ".event summary"}, {"/?label=a=" + markup, ".chosen .label"},
		} {
			b.visit(place[0])
			b.sees(place[1], markup)
			b.until(`!window.ran && !document.querySelector("main img")`)
			b.until(`innerWidth == %s && [...document.querySelectorAll("html, main, .bar nav, .card, .scroll")].every((e) => e.scrollWidth <= e.clientWidth)`, width)
		}
	}
}
