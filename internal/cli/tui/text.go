package tui

import (
	"fmt"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/runs"
)

// palette says whether text may be styled. It keeps to the basic colours, which
// the user's theme has made legible on its background.
type palette bool

var (
	bold   = ansi.Style{}.Bold()
	faint  = ansi.Style{}.Faint()
	red    = ansi.Style{}.ForegroundColor(ansi.Red)
	green  = ansi.Style{}.ForegroundColor(ansi.Green)
	yellow = ansi.Style{}.ForegroundColor(ansi.Yellow)
	cyan   = ansi.Style{}.ForegroundColor(ansi.Cyan)
	urgent = ansi.Style{}.Bold().ForegroundColor(ansi.Magenta)
)

var statusStyles = map[runs.Status]ansi.Style{
	runs.Running: cyan, runs.Reviewing: cyan, runs.Succeeded: green, runs.Failed: red,
	runs.Waiting: yellow, runs.Paused: yellow, runs.Cancelled: yellow, runs.Blocked: yellow,
	runs.Pending: faint, runs.Skipped: faint,
}

func (p palette) apply(style ansi.Style, text string) string {
	if !p || len(style) == 0 || text == "" {
		return text
	}
	return style.Styled(text)
}

// oneLine makes what a step or a model wrote fit for a cell.
func oneLine(text string) string { return cli.Line(text, 300) }

// wrap makes it fit for a panel.
func wrap(text string, width int) []string {
	text = strings.ReplaceAll(cli.Printable(strings.TrimRight(text, "\n")), "\t", "    ")
	return strings.Split(ansi.Wrap(strings.ReplaceAll(text, "\r", ""), max(width, 1), ""), "\n")
}

func pad(text string, width int) string {
	text = ansi.Truncate(text, width, "…")
	return text + strings.Repeat(" ", max(0, width-ansi.StringWidth(text)))
}

// shorten keeps the end of an id, which is where long ones differ.
func shorten(id string, width int) string {
	if over := ansi.StringWidth(id) - width; over > 0 {
		return ansi.TruncateLeft(id, over+1, "…")
	}
	return id
}

// clock is at most six cells wide.
func clock(d time.Duration) string {
	switch s := int(d.Seconds()); {
	case d < time.Second:
		return fmt.Sprintf("%dms", max(0, d.Milliseconds()))
	case s < 10:
		return fmt.Sprintf("%.1fs", d.Seconds())
	case s < 60:
		return fmt.Sprintf("%ds", s)
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

func dollars(usd float64) string {
	if usd < 1 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

func tokens(n int64) string {
	switch {
	case n < 1000:
		return fmt.Sprint(n)
	case n < 1e5:
		return fmt.Sprintf("%.1fk", float64(n)/1e3)
	case n < 1e6:
		return fmt.Sprintf("%dk", n/1e3)
	}
	return fmt.Sprintf("%.1fM", float64(n)/1e6)
}
