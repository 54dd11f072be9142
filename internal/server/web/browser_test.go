//go:build browser

package web_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

func TestSubmitWatchAnswerRejectAndApprove(t *testing.T) {
	r, _, b := signedIn(t)
	b.until(`!location.href.includes("code")`)
	b.click("a", "New run")
	b.paste("[name=plan]", "steps:\n  - {id: a, run: x, depends_on: b}")
	b.sees(".notice", "Line 2:")
	b.paste("[name=plan]", `
name: greeting
inputs: {big: {type: integer}}
steps:
  - {id: gate, run: 'echo at the gate >&2; until [ -e open ]; do sleep 0.05; done'}
  - {id: who, needs: gate, ask: Whom shall I greet?}
  - id: greet
    env: {WHO: "${{ steps.who.output }}"}
    run: if grep -q 'More warmth'; then echo "Dear $WHO"; else echo "Hi $WHO"; fi
    reviews: [{id: tone, ask: Is this warm enough?}]
output: {text: "${{ steps.greet.output }}", big: "${{ inputs.big }}"}`)
	b.paste(`[name="input.big"]`, "9007199254740993")
	b.click("button", "Submit")

	b.click(".tabs a", "table")
	b.sees(`[data-step=gate] .badge`, "running")
	b.click(".row a", "gate")
	b.sees(".panel .verbatim", "at the gate")
	r.Write("open", "")
	b.sees(`[data-step=gate] .badge`, "succeeded")

	b.sees(".bar .count", "1")
	b.click(".bar a", "Inbox")
	b.sees(".question header", "in greeting")
	b.paste("[aria-label=Answer]", "Ada")
	b.click("button", "Answer")
	b.sees(".question .verbatim", "Hi Ada")
	b.paste("[aria-label=Note]", "More warmth")
	b.click("button", "Reject")
	b.sees(".question .verbatim", "Dear Ada")
	b.click(".question a", "greet")
	b.click(".panel button", "Approve")
	b.runIs("succeeded")

	b.click(".panel .tabs a", "verdicts")
	b.sees(".panel [data-status=failed]", "More warmth")
	b.sees(".panel [data-status=succeeded]", "tone approved round 2")
	b.click(".panel .tabs a", "definition")
	b.sees(".panel .verbatim", "Is this warm enough?")
	b.click(".views .tabs a", "output")
	b.sees(".views [aria-current]", "output") // A reload would overtake the click.
	b.do(chromedp.Reload())
	b.sees(".stage .verbatim", `"big": 9007199254740993`)
	b.sees(".panel [aria-current]", "definition")
	b.click(".tabs a", "ledger")
	b.sees(".notice", "sealed by key")
	b.sees(".event", "rejected · More warmth")
	r.Do(0, "output", "@latest", "greet").Shows("Dear Ada")
}

func TestPauseResumeCancelAndRetry(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`{name: long, steps: [{id: first, role: echo}, {id: nap, needs: first, run: sleep 600}]}`)
	r.AwaitStep(run, "nap", runs.Running)
	b.click("a", run)
	b.click("button", "Pause")
	b.runIs("paused")
	b.click("button", "Resume")
	b.runIs("running")
	b.click(".summary button", "Cancel")
	b.click("dialog button", "Cancel the run")
	b.runIs("cancelled")
	r.AwaitStep(run, "nap", runs.Cancelled)

	b.click(".summary button", "Retry")
	b.sees(".facts a", run)
	b.click(".tabs a", "table")
	b.sees("[data-step=first]", "reused")
	b.click(".row a", "nap")
	b.click("button", "Cancel step")
	b.click("dialog button", "Cancel the step")
	b.runIs("failed")
	b.visit("/?status=cancelled")
	b.until(`document.querySelectorAll("tbody tr").length == 1`)
	b.sees("tbody", run)
}

func TestAnInputKeepsItsLines(t *testing.T) {
	r, _, b := signedIn(t)
	b.visit("/new")
	b.paste("[name=plan]", `{inputs: {brief: {type: string}}, steps: [], output: "${{ inputs.brief }}"}`)
	b.paste(`[name="input.brief"]`, "one\n\n  two")
	b.click("button", "Submit")
	b.runIs("succeeded")
	r.Do(0, "output", "@latest").Prints("one\n\n  two\n")
}

func TestAFileThatIsNotUTF8IsRefused(t *testing.T) {
	r, _, b := signedIn(t)
	b.visit("/new")
	open := func(name, content string) {
		b.sees("h1", "New run")
		b.until(`((field, files) => {
			files.items.add(new File([Uint8Array.from(atob(%s), (c) => c.charCodeAt(0))], %s));
			field.files = files.files;
			return field.dispatchEvent(new Event("change"));
		})(document.querySelector("[type=file]"), new DataTransfer())`, []byte(content), name)
	}
	open("latin.yaml", "{name: caf\xe9, steps: []}")
	b.sees(".notice", "latin.yaml can't be read as UTF-8")
	open("plan.yaml", "{name: café, steps: []}")
	b.sees(".notice", "A valid plan")
	b.click("button", "Submit")
	b.sees("h1", "café")
	runsAre(r, b, 1)
}

func TestWhatStepsWriteStaysText(t *testing.T) {
	const markup = `<script>window.ran=1</script><img src=x onerror=window.ran=1>`
	r, _, b := signedIn(t)
	run := r.Submit(strings.ReplaceAll(`
name: "MARKUP"
steps:
  - {id: out, run: "echo 'MARKUP'; echo 'MARKUP' >&2"}
  - {id: "MARKUP", run: "echo 'MARKUP' >&2; exit 1"}
  - {id: ask, ask: "MARKUP"}`, "MARKUP", markup))
	for _, place := range [][2]string{
		{"/", "tbody"}, {"/inbox", ".asked"}, {"/runs/RUN?step=out&tab=output", ".panel .verbatim"},
		{"/runs/RUN?step=out&tab=transcript", ".panel:has(h3) .verbatim"}, {"/runs/RUN?view=table", ".row"}, {"/runs/RUN?view=ledger", ".event"},
	} {
		b.visit(strings.Replace(place[0], "RUN", run, 1))
		b.sees(place[1], markup)
		b.until(`!window.ran && !document.querySelector("main script, main img")`)
	}
}

func TestChildRunsLinkBothWays(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`{name: outer, steps: [{id: nest, plan: {name: inner, steps: [{id: a, role: echo}]}}]}`)
	b.visit("/runs/" + run + "?step=nest")
	b.click(".facts a.child", "")
	b.sees("h1", "inner")
	b.click(".facts a", "step nest")
	b.sees("h1", "outer")
}

func TestAChildsQuestionShowsOnItsRootInTheList(t *testing.T) {
	r, _, b := signedIn(t)
	r.Submit(`{name: outer, steps: [{id: nest, plan: {steps: [{id: a, ask: Well?}]}}]}`)
	const visible = `[...document.querySelectorAll(".runs .asking")].filter((e) => e.checkVisibility()).map((e) => e.textContent) == "1 question for you"`
	b.until(visible)
	b.resize(390, 800)
	b.until(`innerWidth == 390 && ` + visible)
}

func TestAQuestionsButtonsAreInSightOnALaptop(t *testing.T) {
	r, _, b := signedIn(t)
	b.resize(1280, 640)
	run := r.Submit(`steps: [{id: a, run: echo draft, acceptance: [It is short], reviews: [{id: editor, ask: Well?}]}]`)
	b.visit("/runs/" + run + "?step=a")
	b.until(`document.querySelector(".panel .question .primary")?.getBoundingClientRect().bottom < document.querySelector(".side").getBoundingClientRect().bottom`)
}

func TestTheListSaysWhatIsStuck(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`steps: [{id: a, role: gpu, for_each: [1, 2]}]`)
	b.sees(".notice", "no executor serves role gpu (2 tasks)")
	b.click(".notice a", "Executors")
	b.sees(".fleet code", "executor --roles FILE --role gpu")
	b.visit("/runs/" + run)
	b.until(`((bar, dot) => bar && getComputedStyle(bar).backgroundColor != getComputedStyle(dot, "::before").backgroundColor)(
		document.querySelector(".progress [data-status=queued]"), document.querySelector(".tally a[data-status=queued]"))`)
}

func TestRowsSayWhatTheyWaitFor(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`steps: [{id: a, run: sleep 600}, {id: b, role: gpu}, {id: c, role: echo, needs: [a, b]}, {id: d, plan: {steps: [{id: e, role: tpu}]}}]`)
	b.visit("/runs/" + run)
	b.sees(".notice", "Stuck: no executor serves role gpu; no executor serves role tpu.")
	for step, start := range map[string]string{"a": "on executor ", "b": "no executor serves role gpu", "c": "needs a, b", "d": "waits for child run "} {
		b.visit("/runs/" + run + "?step=" + step)
		b.until(`document.querySelector(".panel .reason")?.textContent.startsWith(%s)`, start)
	}
}

func TestAFanOutsCostsAndToleratedFailures(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`
steps:
  - id: each
    for_each: [1, 0, 3]
    tolerate: 1
    env: {USD: "${{ item }}"}
    run: |
      test $USD != 0
      printf '{"output": "", "usage": {"usd": %s}}' $USD >$ROSTRUM_RESULT`)
	b.visit("/runs/" + run + "?step=each&tab=cost")
	b.sees(".summary", "1 failed item, which the plan tolerates")
	b.until(`!document.querySelector(".summary .notice")`)
	b.until(`[...document.querySelectorAll(".spend tbody tr")].map((row) => row.cells[0].textContent + row.cells[3].textContent) == %s`,
		"Total$4.00,each[2]$3.00,each[0]$1.00")
}

func TestTenThousandStepsByKeyboard(t *testing.T) {
	r, _, b := signedIn(t)
	var plan strings.Builder
	plan.WriteString("steps:\n")
	for i := range 10_000 {
		fmt.Fprintf(&plan, "  - {id: s%d, role: absent}\n", i)
	}
	run := r.Submit(plan.String())
	b.visit("/runs/" + run)
	b.sees(".notice", "no executor serves role absent")
	b.do(chromedp.KeyEvent("2"), chromedp.KeyEvent(kb.End), chromedp.KeyEvent("k"))
	b.sees(".panel h2", "s9998")
	b.until(`document.querySelectorAll(".row").length < 60`)
	r.Do(0, "cancel", run, "s9998")
	b.sees("[data-step=s9998] .badge", "cancelled")
	b.do(chromedp.KeyEvent("1"), chromedp.KeyEvent(kb.ArrowRight))
	b.sees(".panel h2", "s9999")
	b.do(chromedp.KeyEvent("e"))
	b.sees("tr", "absent9,999")
}

func TestCriticalPath(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`steps: [{id: slow, ask: Now?}, {id: quick, role: echo}, {id: end, role: echo, needs: [slow, quick]}]`)
	r.AwaitStep(run, "quick", runs.Succeeded)
	b.visit("/runs/" + run + "?view=timeline&step=slow")
	b.paste("[aria-label=Answer]", "Yes")
	b.click("button", "Answer")
	b.runIs("succeeded")
	b.until(`[...document.querySelectorAll(".row:has(.critical)")].map((row) => row.dataset.step) == "slow,end"`)
}

func TestItSaysWhenItIsDisconnected(t *testing.T) {
	address := fmt.Sprint("127.0.0.1:", bustest.FreePort(t))
	r, server, b := signedIn(t, "--listen", address)
	server.Kill()
	b.sees(".offline", "Disconnected")
	r.Serve("--listen", address)
	b.sees("tbody", r.Submit(`steps: []`))
	b.until(`!document.querySelector(".offline")`)
}

func TestSigningInOnAStandby(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	url := r.NATS("").URL()
	r.Replica(url).AwaitReady()
	standby := r.Replica(url).AwaitReady()
	r.Env["ROSTRUM_SERVER"], r.Env["ROSTRUM_TOKEN"] = standby.API(), rig.AdminToken
	run, link := r.Submit(`steps: [{id: a, ask: Well?}]`), strings.TrimSpace(r.Do(0, "web").Stdout())
	b := openTab(t, link)
	b.sees("tbody", run)
	b.click("button", "Sign out")
	b.until("location.href = %s", link)
	b.sees(".notice", "this link has been used")
	b.paste("[name=token]", "wrong")
	b.click("button", "Sign in")
	b.sees(".notice", "doesn't know that token")
	b.paste("[name=token]", strings.TrimSpace(r.Do(0, "token", "create", "viewer", "--scope", "read").Stdout()))
	b.click("button", "Sign in")
	b.click("a", run)
	b.click("button", "Pause")
	b.sees(".toast", "token viewer lacks the scope submit")
}

func TestAStepsDiff(t *testing.T) {
	r, _, b := signedIn(t)
	r.Write("notes.txt", "old\n")
	plan := r.Write("plan.yaml", `{workspace: {path: .}, steps: [{id: edit, run: echo new >notes.txt}]}`)
	b.visit("/runs/" + strings.TrimSpace(r.Do(0, "submit", plan).Stdout()) + "?step=edit&tab=diff")
	b.sees(".diff .removed", "-old")
	b.sees(".diff .added", "+new")
}
