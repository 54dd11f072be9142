//go:build browser

package web_test

import (
	"errors"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
)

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

// press returns once the page has had the click.
func (b *tab) press(p press) {
	b.t.Helper()
	b.until(`addEventListener("click", () => window.clicked = true, {capture: true, once: true}), window.clicked = false, true`)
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
	if err := errors.Join(errs[:]...); err != nil {
		b.t.Fatal(err)
	}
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
