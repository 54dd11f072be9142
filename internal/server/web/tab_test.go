//go:build browser

package web_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"

	"example.com/rostrum/internal/testing/e2e/rig"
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
		chromedp.ExecPath(findChromium(t)), chromedp.WindowSize(1400, 1000), chromedp.StartTimeout(rig.Patience),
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

// signedIn starts a server that also does the work, and opens a link to it.
func signedIn(t *testing.T, flags ...string) (*rig.Rig, *rig.Process, *tab) {
	t.Helper()
	r := rig.New(t)
	server := r.Serve(append([]string{"--role", "shell", "--role", "echo"}, flags...)...)
	b := openTab(t, strings.TrimSpace(r.Do(0, "web").Stdout()))
	b.sees("main", "No runs yet")
	return r, server, b
}

func (b *tab) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, actions...); err != nil {
		b.t.Fatal(err)
	}
}

// until waits for a JavaScript expression to be true. Each %s in it is one of values, as a literal.
func (b *tab) until(format string, values ...any) {
	b.t.Helper()
	literals := make([]any, len(values))
	for i, v := range values {
		literals[i], _ = json.Marshal(v)
	}
	expression := fmt.Sprintf(format, literals...)
	for deadline := time.Now().Add(rig.Patience); ; time.Sleep(50 * time.Millisecond) {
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
	if err != nil {
		b.t.Fatal(err)
	}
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
