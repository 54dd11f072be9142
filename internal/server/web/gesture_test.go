//go:build browser

package web_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const asleep = `steps: [{id: nap, run: sleep 600}]`

// approvals starts a run with n approvals that look alike, and shows them in the inbox.
func approvals(r *rig.Rig, b *tab, n int) (run string) {
	run = r.Submit(fmt.Sprintf(`steps: [{id: a, role: echo, input: draft, for_each: [%s], reviews: [{id: ok, ask: Well?}]}]`,
		strings.Repeat("1, ", n)))
	b.visit("/inbox")
	b.cardsAre(n)
	return run
}

func (b *tab) cardsAre(n int) {
	b.t.Helper()
	b.until(`document.querySelectorAll(".question").length == %s`, n)
}

// recorded insists that a run's ledger has n events of a type, once the page has no request under way.
func recorded(r *rig.Rig, b *tab, run string, kind ledger.Type, n int) {
	b.t.Helper()
	b.until(`!document.querySelector("[aria-busy]")`)
	if got := len(r.Events(run, kind)); got != n {
		b.t.Fatalf("the ledger has %d %s, want %d", got, kind, n)
	}
}

func runsAre(r *rig.Rig, b *tab, n int) {
	b.t.Helper()
	b.until(`!document.querySelector("[aria-busy]")`)
	if got := len(rig.JSON[[]runs.Run](r.Do(0, "list", "--json"))); got != n {
		b.t.Fatalf("there are %d runs, want %d", got, n)
	}
}

func TestADoubleClickApprovesOnce(t *testing.T) {
	r, _, b := signedIn(t)
	left := 7
	run := approvals(r, b, left)
	for i, second := range []struct {
		after float64
		count int64
		touch bool
	}{{0.08, 2, false}, {0.3, 2, false}, {2, 2, false}, {0.08, 1, false}, {0.45, 1, false}, {0.35, 1, true}} {
		first := b.aim("button", "Approve")
		first.touch = second.touch
		b.press(first)
		left--
		b.cardsAre(left)
		b.under(first, "Approve")
		b.press(first.again(second.after, second.count))
		recorded(r, b, run, ledger.QuestionAnswered, i+1)
	}
	b.click("button", "Approve")
	b.sees("main", "Nothing needs you")
}

func TestADoubleClickOnPauseOrResumeDoesNotUndoIt(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(asleep)
	b.visit("/runs/" + run)
	for i, count := range []int64{2, 1} {
		first := b.aim("button", "Pause")
		b.press(first)
		b.under(first, "Resume")
		b.press(first.again(0.3, count))
		recorded(r, b, run, ledger.RunResumed, i)

		first = b.aim("button", "Resume")
		b.press(first)
		b.under(first, "Pause")
		b.press(first.again(0.3, count))
		recorded(r, b, run, ledger.RunPaused, i+1)
	}
}

func TestADoubleClickStartsOneRun(t *testing.T) {
	r, _, b := signedIn(t)
	b.visit("/new")
	b.paste("[name=plan]", asleep)
	b.sees(".notice", "A valid plan")
	first := b.aim("button", "Submit")
	b.press(first)
	b.press(first.again(0.1, 1))
	b.runIs("running")
	runsAre(r, b, 1)

	r.Do(0, "cancel", "@latest")
	first = b.aim(".summary button", "Retry")
	b.press(first)
	b.under(first, "Cancel")
	b.press(first.again(0.3, 1))
	b.until(`!document.querySelector("dialog")`)
	runsAre(r, b, 2)
}

func TestADoubleTapDoesNotReachWhatThePanelCovered(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`steps: [{id: a, role: echo}]`)
	b.resize(390, 800)
	b.visit("/runs/" + run + "?step=a")
	b.sees(".summary button:not([aria-disabled])", "Retry")
	first := b.aim("[aria-label=Close]", "")
	first.touch = true
	b.press(first)
	b.under(first, "Retry")
	b.press(first.again(0.45, 1))
	runsAre(r, b, 1)
}

func TestAClickIsNotForWhatHasJustChanged(t *testing.T) {
	r, _, b := signedIn(t)
	run := approvals(r, b, 2)
	// late aims at a button, has something else take its place, and clicks before a person could have noticed.
	late := func(aimed, found string, change ...string) {
		t.Helper()
		p := b.aim("main button", aimed)
		b.until(`((old) => {
			window.changed = 0;
			new MutationObserver((_, observer) => {
				if (!old.isConnected) window.changed = Date.now() / 1000, observer.disconnect();
			}).observe(document.body, {subtree: true, childList: true});
			return true;
		})(document.elementFromPoint(...aim))`)
		r.Do(0, change...)
		b.until("changed")
		b.under(p, found)
		p.at = evaluate[float64](b, "changed") + 0.3
		b.press(p)
	}
	late("Approve", "Approve", "approve", evaluate[string](b, `document.querySelector(".question").dataset.question`))
	recorded(r, b, run, ledger.QuestionAnswered, 1)
	b.visit("/runs/" + run)
	late("Pause", "Resume", "pause", run)
	recorded(r, b, run, ledger.RunResumed, 0)
	late("Cancel", "Retry", "cancel", run)
	runsAre(r, b, 1)
}

// The last card's going makes the page scroll back, which brings the card above to the pointer.
func TestScrollingHoldsAButtonOnlyIfThePageDidIt(t *testing.T) {
	r, _, b := signedIn(t)
	b.resize(1000, 500)
	run := approvals(r, b, 5)
	b.until(`!document.querySelector("[aria-disabled]")`)
	b.until(`((main) => {
		main.addEventListener("scroll", () => requestAnimationFrame(() => {
			main.append(""); // any redraw
			queueMicrotask(() => window.held ??= document.querySelectorAll("[aria-disabled]").length);
		}));
		return main.scrollTop = main.scrollHeight;
	})(document.querySelector("main"))`)
	b.until("window.held === 0")

	first := b.aim(".question:last-child button", "Approve")
	b.press(first)
	b.cardsAre(4)
	b.under(first, "Approve")
	b.press(first.again(0.3, 1))
	recorded(r, b, run, ledger.QuestionAnswered, 1)
}

func TestAKeyThatIsHeldOrPressedTwiceDoesNotConfirm(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`{limits: {usd: 5}, ` + asleep + `}`)
	r.Do(0, "pause", run)
	b.visit("/runs/" + run)
	for _, c := range []struct{ button, key string }{{"Cancel", "Enter"}, {"Cancel", " "}, {"Resume", "Enter"}} {
		first := keyPress{key: c.key, at: b.focus(".summary button", c.button)}
		b.pressKey(first)
		b.until(`document.activeElement.closest("dialog")`)
		b.pressKey(keyPress{key: c.key, at: first.at + 0.2})
		b.pressKey(keyPress{key: c.key, at: first.at + 60, repeat: true})
		if !evaluate[bool](b, `Boolean(document.querySelector("dialog[open]"))`) {
			t.Fatalf("%q confirmed %s", c.key, c.button)
		}
		b.click("dialog button", "Go back")
	}
	b.pressKey(keyPress{key: "Enter", at: b.focus(".summary button", "Cancel")})
	b.pressKey(keyPress{key: "Enter", at: b.focus("dialog button", "Cancel the run")})
	b.runIs("cancelled")
	recorded(r, b, run, ledger.RunResumed, 0)
}

func TestAKeyAnswersOneQuestion(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`steps: [{id: a, ask: Well?}, {id: b, ask: Well?}]`)
	b.visit("/inbox")
	b.cardsAre(2)
	b.paste(".question:last-child textarea", "second")
	first := keyPress{key: "Enter", ctrl: true, at: b.focus("button", "Answer")}
	b.paste(".question textarea", "first")
	b.pressKey(first)
	b.cardsAre(1)
	b.pressKey(keyPress{key: "Enter", ctrl: true, at: first.at + 0.2})
	b.focus("textarea", "")
	b.pressKey(keyPress{key: "Enter", ctrl: true, at: first.at + 60, repeat: true})
	recorded(r, b, run, ledger.QuestionAnswered, 1)
	b.pressKey(keyPress{key: "Enter", ctrl: true, at: b.focus("textarea", "")})
	b.sees("main", "Nothing needs you")
}

func TestADialogGoesWithItsPage(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(asleep)
	b.visit("/runs/" + run)
	b.click(".summary button", "Cancel")
	b.sees("dialog", "Cancel this run?")
	b.visit("/runs/" + r.Submit(asleep))
	b.until(`!document.querySelector("dialog")`)
	recorded(r, b, run, ledger.RunCancelRequested, 0)
}

// signedInThrough is signedIn, with a proxy between the browser and the server.
func signedInThrough(t *testing.T, pass func(w http.ResponseWriter, req *http.Request, server http.Handler)) (*rig.Rig, *tab) {
	t.Helper()
	t.Parallel()
	r := rig.New(t)
	target, err := url.Parse(r.Serve("--role", "echo").API())
	expect.NoError(t, err)
	proxy := httputil.NewSingleHostReverseProxy(target)
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { pass(w, req, proxy) }))
	t.Cleanup(front.Close)
	_, code, _ := strings.Cut(strings.TrimSpace(r.Do(0, "web").Stdout()), "#")
	b := openTab(t, front.URL+"/#"+code)
	b.sees("main", "No runs yet")
	return r, b
}

func TestALostAnswerStartsNoSecondRun(t *testing.T) {
	var losing atomic.Bool
	r, b := signedInThrough(t, func(w http.ResponseWriter, req *http.Request, server http.Handler) {
		if losing.Load() && req.Method == http.MethodPost && (strings.HasPrefix(req.URL.Path, "/v1/runs") || strings.HasSuffix(req.URL.Path, "/start")) {
			server.ServeHTTP(httptest.NewRecorder(), req)
			panic(http.ErrAbortHandler)
		}
		server.ServeHTTP(w, req)
	})

	started := 0
	// twice presses a button and loses the answer, then presses it again, and again after a reload.
	twice := func(place, selector, label string, prepare func()) {
		t.Helper()
		started++
		b.visit(place)
		losing.Store(true)
		prepare()
		for range 2 {
			b.click(selector, label)
			b.sees("body", "may have started")
			runsAre(r, b, started)
		}
		losing.Store(false)
		b.do(chromedp.Reload())
		prepare()
		b.click(selector, label)
		b.sees(".name code", rig.JSON[runs.Run](r.Do(0, "status", "@latest", "--json")).ID)
		b.runIs("succeeded")
		runsAre(r, b, started)
	}
	twice("/new", "button", "Submit", func() {
		b.paste("[name=plan]", `steps: [{id: a, role: echo}]`)
		b.sees(".notice", "A valid plan")
	})
	place := evaluate[string](b, "location.hash")
	twice(place, ".summary button", "Retry", func() {})
	twice(place+"?step=a", ".panel button", "Retry from here", func() {})
	apply(r, `{name: job, steps: []}`)
	twice("/plans?plan=job", "button", "Start", func() {})

	// A revision meanwhile starts no second run either.
	b.visit("/plans?plan=job")
	losing.Store(true)
	b.click("button", "Start")
	b.sees("body", "may have started")
	losing.Store(false)
	apply(r, `{name: job, title: Revised, labels: {team: web}, steps: []}`)
	b.sees(".facts div", "Revision2")
	b.click("button", "Start")
	b.sees(".name code", rig.JSON[runs.Run](r.Do(0, "status", "@latest", "--json")).ID)
	started++
	runsAre(r, b, started)

	// Once the answer is known, the same request is a new one.
	b.visit(place)
	b.until(`!document.querySelector(".facts a")`)
	b.click(".summary button", "Retry")
	b.sees(".facts", "Retry of")
	runsAre(r, b, started+1)
}

func TestALostAnswerSendsNoSecondSignal(t *testing.T) {
	var lost atomic.Bool
	r, b := signedInThrough(t, func(w http.ResponseWriter, req *http.Request, server http.Handler) {
		if strings.Contains(req.URL.Path, "/signals/") && !lost.Swap(true) {
			server.ServeHTTP(httptest.NewRecorder(), req)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		server.ServeHTTP(w, req)
	})
	run := r.Submit(`steps: [{id: first, ask: Ready?}, {id: a, needs: first, wait: go}]`)
	b.visit("/runs/" + run + "?step=a")
	b.click("button", "Send")
	b.sees(".toast", "may have been sent")
	b.click("button", "Send")
	b.sees(".signal", "Sent.")
	recorded(r, b, run, ledger.SignalReceived, 1)
}
