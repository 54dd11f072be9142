//go:build browser

package web_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

// tab is a browser of its own, with one page. An uncaught exception in the page,
// or a breach of its content security policy, fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), name)); err == nil {
			return path
		}
	}
	t.Fatal("these tests need Chromium: put it on PATH, or name it in $CHROMIUM")
	return ""
}

func openTab(t *testing.T, url string) *tab {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(findChromium(t)), chromedp.WindowSize(1400, 1000), chromedp.StartTimeout(rig.Timeout),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	}
	for _, flag := range []string{
		"headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking",
		"disable-component-update", "disable-sync", "disable-dev-shm-usage",
	} {
		options = append(options, chromedp.Flag(flag, true))
	}
	ctx, release := chromedp.NewExecAllocator(context.Background(), options...)
	ctx, closeTab := chromedp.NewContext(ctx)
	messages, drained := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(drained)
		for m, err := range messages {
			if err == nil && (m.IsException() || m.Source == "security") {
				t.Errorf("the page says: %s", m)
			}
		}
	}()
	t.Cleanup(func() { closeTab(); release(); <-drained })
	b := &tab{t, ctx}
	b.do(chromedp.Navigate(url))
	return b
}

// hookSecret is in the variable HOOK_SECRET of the server that signedIn starts.
const hookSecret = "a-secret-for-deliveries"

// signedIn lets the test run beside others, starts a server that also does the work, and opens a link to it.
func signedIn(t *testing.T, flags ...string) (*rig.Rig, *rig.Process, *tab) {
	t.Helper()
	t.Parallel()
	r := rig.New(t)
	r.Env["HOOK_SECRET"] = hookSecret
	server := r.Serve(append([]string{"--role", "shell", "--role", "echo"}, flags...)...)
	b := openTab(t, strings.TrimSpace(r.Do(0, "web").Stdout()))
	b.sees("main", "No runs yet")
	return r, server, b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	expect.NoError(b.t, chromedp.Do(b.ctx, actions...))
}

// until waits for a JavaScript expression to be true. Each %s in it is one of values, as a literal.
func (b *tab) until(format string, values ...any) {
	b.t.Helper()
	literals := make([]any, len(values))
	for i, v := range values {
		literals[i], _ = json.Marshal(v)
	}
	expression := fmt.Sprintf(format, literals...)
	for deadline := time.Now().Add(rig.Timeout); ; time.Sleep(50 * time.Millisecond) {
		holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean(("+expression+"))"))
		if holds {
			return
		}
		if time.Now().After(deadline) {
			page, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText"))
			b.t.Fatalf("gave up waiting for %s (%v), in:\n%s", expression, err, page)
		}
	}
}

const findByText = "[...document.querySelectorAll(%s)].find((e) => e.textContent.includes(%s))"

// aimAt tells whether an element is ready and uncovered, and leaves its middle in window.aim.
const aimAt = `(e) => {
	e?.scrollIntoView({block: "nearest"});
	const box = e?.getBoundingClientRect();
	if (!box || e.ariaBusy || e.ariaDisabled) return false;
	window.aim = [box.x + box.width / 2, box.y + box.height / 2];
	return e.contains(document.elementFromPoint(...aim));
}`

// sees waits for an element that holds some text.
func (b *tab) sees(selector, text string) {
	b.t.Helper()
	b.until(findByText, selector, text)
}

// click waits for an element that holds some text and that nothing covers, and clicks it with the mouse.
// A live page may move between the aim and the click, so a miss is stopped, and tried again, as is
// a click that the page ignores for that reason.
func (b *tab) click(selector, text string) {
	b.t.Helper()
	for range 5 {
		b.until(`((find) => {
			if (!(`+aimAt+`)(find())) return false;
			window.hit = false;
			window.judging?.abort();
			window.judging = new AbortController();
			for (const type of ["pointerdown", "pointerup", "click"]) addEventListener(type, (event) => {
				const on = Boolean(find()?.contains(event.target));
				if (type == "click") window.hit = on && !event.defaultPrevented;
				if (!on) event.preventDefault(), event.stopPropagation();
			}, {capture: true, once: true, signal: judging.signal});
			return true;
		})(() => `+findByText+")", selector, text)
		at := evaluate[[2]float64](b, "aim")
		b.do(chromedp.MouseClickXY(at[0], at[1]))
		if evaluate[bool](b, "hit") {
			return
		}
	}
	b.t.Fatalf("every click missed %s with %q", selector, text)
}

func evaluate[T any](b *tab, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression))
	expect.NoError(b.t, err)
	return value
}

// paste puts text into a field, in place of what it has.
func (b *tab) paste(selector, text string) {
	b.t.Helper()
	b.until("((e) => (e?.focus(), e?.select(), e))(document.querySelector(%s))", selector)
	if _, err := chromedp.Call(b.ctx, input.InsertText, input.InsertTextParams{Text: text}); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) resize(width, height int64) {
	b.t.Helper()
	b.do(chromedp.EmulateViewport(width, height))
}

// visit goes to a place in the UI, such as /inbox.
func (b *tab) visit(place string) {
	b.t.Helper()
	b.until("location.hash = %s", place)
}

func (b *tab) runIs(status string) {
	b.t.Helper()
	b.sees(".summary .badge", status)
}

// Presses and strokes carry the time at which they were made, in seconds since
// 1970, as a device's do. So a gesture keeps its speed on a machine that is slow
// to deliver it, and a test can wait for the page between its parts.

// press is a click or a tap.
type press struct {
	x, y, at float64
	count    int64 // 2 for the second of what the system takes for a double click
	touch    bool
}

// keyPress is Enter or the space bar, pressed and let go.
type keyPress struct {
	key          string
	at           float64
	ctrl, repeat bool
}

const now = "Date.now() / 1000 + 0.01"

func (p press) again(after float64, count int64) press {
	p.at, p.count = p.at+after, count
	return p
}

// aim waits for an element that holds some text and is ready, and returns a click on it.
func (b *tab) aim(selector, text string) press {
	b.t.Helper()
	b.until("("+aimAt+")("+findByText+")", selector, text)
	at := evaluate[[3]float64](b, "[...aim, "+now+"]")
	return press{x: at[0], y: at[1], at: at[2], count: 1}
}

// under waits until p would land on a button.
func (b *tab) under(p press, label string) {
	b.t.Helper()
	b.until(`document.elementFromPoint(%s, %s).closest("button")?.textContent == %s`, p.x, p.y, label)
}

// press returns once the page has had the click. It waits for the mouseup, in whose task a click is
// dispatched, because there is no click if the page replaces what was pressed before the release.
func (b *tab) press(p press) {
	b.t.Helper()
	b.until(`addEventListener("mouseup", () => window.clicked = true, {capture: true, once: true}), window.clicked = false, true`)
	var errs [2]error
	if at := input.TimeSinceEpoch(p.at); p.touch {
		_, errs[0] = chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{
			Type: input.DispatchTouchEventTypeTouchStart, TouchPoints: []*input.TouchPoint{{X: p.x, Y: p.y}}, Timestamp: at,
		})
		_, errs[1] = chromedp.Call(b.ctx, input.DispatchTouchEvent, input.DispatchTouchEventParams{
			Type: input.DispatchTouchEventTypeTouchEnd, TouchPoints: []*input.TouchPoint{}, Timestamp: at,
		})
	} else {
		for i, kind := range []input.DispatchMouseEventType{input.DispatchMouseEventTypeMousePressed, input.DispatchMouseEventTypeMouseReleased} {
			_, errs[i] = chromedp.Call(b.ctx, input.DispatchMouseEvent, input.DispatchMouseEventParams{
				Type: kind, X: p.x, Y: p.y, Button: input.MouseButtonLeft, ClickCount: p.count, Timestamp: at,
			})
		}
	}
	expect.NoError(b.t, errors.Join(errs[:]...))
	b.until("clicked")
}

// focus waits for an element that holds some text and is ready, gives it the focus, and returns the time.
func (b *tab) focus(selector, text string) float64 {
	b.t.Helper()
	b.until("((e) => e && !e.ariaBusy && !e.ariaDisabled && (e.focus(), true))("+findByText+")", selector, text)
	return evaluate[float64](b, now)
}

func (b *tab) pressKey(s keyPress) {
	b.t.Helper()
	down := input.DispatchKeyEventParams{
		Type: input.DispatchKeyEventTypeKeyDown, Key: s.key, Text: " ", AutoRepeat: &s.repeat, Timestamp: input.TimeSinceEpoch(s.at),
	}
	if s.key == "Enter" {
		down.Text = "\r"
	}
	down.WindowsVirtualKeyCode = int64(down.Text[0])
	if s.ctrl {
		down.Modifiers = 2
	}
	up := down
	up.Type, up.Text, up.AutoRepeat = input.DispatchKeyEventTypeKeyUp, "", nil
	for _, event := range []input.DispatchKeyEventParams{down, up} {
		if _, err := chromedp.Call(b.ctx, input.DispatchKeyEvent, event); err != nil {
			b.t.Fatal(err)
		}
	}
}
