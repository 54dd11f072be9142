//go:build browser

package web_test

import (
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func (b *tab) titlesAre(titles string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(".runs .title b")].map((e) => e.textContent) == %s`, titles)
}

func TestRunsAreFilteredByLabelAndPlan(t *testing.T) {
	r, _, b := signedIn(t)
	r.Submit(`{name: a, title: One, labels: {team: web, env: "a&b=c?"}, steps: []}`)
	r.Submit(`{name: b, title: Two, labels: {team: web}, steps: []}`)
	b.visit("/new")
	b.paste("[name=plan]", `{name: b, title: Three, steps: []}`)
	b.paste("[name=labels]", "team=data")
	b.paste("[name=priority]", "7")
	b.click("button", "Submit")
	b.sees(".facts div", "Priority7")
	b.click(".label", "team=data")
	b.titlesAre("Three")
	b.click(".chosen a", "team=data")
	b.titlesAre("Three,Two,One")

	b.click(".runs .label", "team=web")
	b.titlesAre("Two,One")
	b.click(".runs .label", "env=")
	b.titlesAre("One")
	b.click(".tabs a", "succeeded")
	b.sees(".tabs [aria-current]", "succeeded")
	b.do(chromedp.Reload())
	b.until(`document.querySelectorAll(".chosen a").length == 2`)
	b.titlesAre("One")
	b.click(".chosen a", "env=")
	b.paste(`[aria-label="Filter by plan or label"]`, "b")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.titlesAre("Two")
}

func TestAQueuedRunSaysWhatItWaitsFor(t *testing.T) {
	r, _, b := signedIn(t)
	holder := r.Submit(`{name: holder, concurrency: {key: staging}, steps: [{id: a, wait: go}]}`)
	r.Submit(`{name: second, concurrency: {key: staging}, steps: [{id: a, role: echo}]}`)
	third := r.Submit(`{name: third, steps: [{id: a, role: echo, concurrency: {key: staging}}]}`)
	b.visit("/runs/" + third + "?view=timeline&step=a")
	b.sees(".track", "key staging")
	b.sees(".panel .reason", "staging")
	b.sees(".story li", "key.awaited")

	b.visit("/")
	b.click(".tabs a", "queued")
	b.titlesAre("second")
	b.sees(".runs td:nth-child(3)", "staging")
	b.click(".runs a", "second")
	b.runIs("queued")
	b.sees(".notice[data-status=queued]", "staging")
	r.Do(0, "signal", holder, "go")
	b.runIs("succeeded")
	b.click(".tabs a", "ledger")
	b.sees(".event summary", "key.takenstaging")
}

func TestSleepsAndSignals(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`
steps:
  - {id: nap, sleep: 100h}
  - {id: ci, wait: ci-done, timeout: 2h, output: {type: boolean}}
  - {id: first, needs: ci, wait: count, output: {type: integer}}
  - {id: second, needs: first, wait: count, output: {type: integer}}
  - {id: nest, plan: {steps: [{id: bare, wait: ping}]}}`)
	b.visit("/runs/" + run + "?view=table&step=nap")
	b.sees(".panel .facts", "Wakes")
	b.sees(".story li", "step.sleeping")
	b.sees("[data-step=ci]", "ci-done")
	b.click(".tabs a", "timeline")
	b.until(`document.querySelector("[data-step=nap] .track i")?.title.startsWith("wakes in 4d")`)

	b.visit("/runs/" + run + "?step=first")
	b.paste("[aria-label=Value]", "many")
	b.click("button", "Send")
	b.sees(".toast", "count")
	b.paste("[aria-label=Value]", "9007199254740993")
	press := b.aim("button", "Send")
	b.press(press)
	b.press(press.again(0.08, 2))
	b.sees(".signal", "Sent.")
	recorded(r, b, run, ledger.SignalReceived, 1)

	b.click(".summary .notice a", "ci")
	b.sees(".panel .facts", "Times out")
	b.click(".signal button", "false")
	b.sees(".panel .badge", "succeeded")
	b.until(`!document.querySelector(".signal")`)
	r.AwaitStep(run, "second", runs.Waiting)
	r.Do(0, "output", run, "ci").Prints("false\n")
	r.Do(0, "output", run, "first").Prints("9007199254740993\n")

	b.visit("/runs/" + run + "?view=ledger&step=nest")
	b.sees(".event summary", "count · signal 1 · 9007199254740993")
	b.click(".facts a.child", "")
	b.click(".summary .notice a", "bare")
	b.click("button", "Send")
	b.runIs("succeeded")
}
