package tui

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const itemIndent = "  "

// frame lays a snapshot out.
type frame struct {
	*snapshot
	paint palette
	width int
	now   time.Time
}

// join cuts each line to the terminal, since one that wrapped could not be redrawn.
func (f frame) join(lines []string) string {
	for i, line := range lines {
		lines[i] = ansi.Truncate(strings.TrimRight(line, " "), f.width, "…")
	}
	return strings.Join(lines, "\n")
}

func (f frame) header() []string {
	run := f.run
	title := f.paint.apply(statusStyles[run.Status], string(run.Status)) + "  " + f.since(run.Created, run.Ended) + "  " + f.paint.apply(faint, "run "+oneLine(run.ID))
	if name := show.Title(run); name != "" {
		title = f.paint.apply(bold, ansi.Truncate(oneLine(name), max(8, f.width-ansi.StringWidth(title)-2), "…")) + "  " + title
	}
	lines := []string{title, f.progress(f.steps, min(20, f.width/5), runs.Succeeded)}
	if spend := f.spend(); spend != "" {
		lines = append(lines, spend)
	}
	if run.Status == runs.Paused || run.Status == runs.Queued {
		lines = append(lines, f.paint.apply(yellow, oneLine(run.Reason)))
	}
	for _, command := range f.signals {
		lines = append(lines, "Send: "+oneLine(command))
	}
	return lines
}

func (f frame) spend() string {
	used, limit := f.run.Usage, f.run.Limits
	if used == (ledger.Usage{}) && limit == (runs.Limits{}) {
		return ""
	}
	withLimit := func(text string, used, limit float64, most string) string {
		if limit == 0 {
			return text
		}
		text = fmt.Sprintf("%s of %s (%d%%)", text, most, int(100*used/limit))
		if used >= 0.8*limit {
			return f.paint.apply(yellow, text)
		}
		return text
	}
	cost := withLimit(dollars(used.USD), used.USD, limit.USD, fmt.Sprintf("$%g", limit.USD))
	if used.Unpriced {
		cost = "unknown"
	}
	n := used.InputTokens + used.OutputTokens
	return "Cost " + cost + ", tokens " + withLimit(tokens(n), float64(n), float64(limit.Tokens), tokens(limit.Tokens))
}

// progress is a bar, a fraction, and the count of each status but those left out.
func (f frame) progress(t statusCounts, width int, leaveOut ...runs.Status) string {
	ended, all := t.progress()
	filled := width * ended / max(all, 1)
	bad := min(filled, (width*(ended-t[runs.Succeeded]-t[runs.Skipped])+max(all-1, 0))/max(all, 1))
	bar := f.paint.apply(green, strings.Repeat("█", filled-bad)) + f.paint.apply(red, strings.Repeat("▒", bad)) + f.paint.apply(faint, strings.Repeat("░", width-filled))
	return fmt.Sprintf("%s %d/%d  %s", bar, ended, all, f.counts(t, leaveOut...))
}

func (f frame) counts(t statusCounts, leaveOut ...runs.Status) string {
	var parts []string
	for _, status := range statuses {
		if t[status] > 0 && !slices.Contains(leaveOut, status) {
			parts = append(parts, f.paint.apply(statusStyles[status], fmt.Sprintf("%d %s", t[status], status)))
		}
	}
	return strings.Join(parts, ", ")
}

// table takes at most height lines. Its columns depend on the whole run, not on
// the rows in sight, so they stay still.
func (f frame) table(height int) []string {
	room := height - 1
	if len(f.rows) > room {
		room--
	}
	if room < 1 {
		return nil
	}
	// A column of no width is left out.
	heads := []string{"STEP", "STATUS", "ROLE", "ATTEMPT", "TIME", "COST"}
	widths := []int{max(4, min(f.idWidth, f.width*3/10)), 9, max(4, min(f.roleWidth, f.width/8)), 7, 6, 8}
	if f.run.Usage == (ledger.Usage{}) {
		widths[5] = 0
	}
	rest := func() int {
		n := f.width
		for _, width := range widths {
			n -= width + min(width, 2)
		}
		return n
	}
	if rest() < 28 {
		heads[3], widths[3] = "#", 2
	}
	for _, column := range []int{2, 3, 5} {
		if rest() < 18 {
			widths[column] = 0
		}
	}
	line := func(cells ...string) (text string) {
		for i, width := range widths {
			if width > 0 {
				text += pad(cells[i], width) + "  "
			}
		}
		return text + cells[len(widths)]
	}
	lines := []string{f.paint.apply(faint, line(append(heads, "DETAIL")...))}
	hidden := maps.Clone(f.listed)
	for _, r := range f.pick(room) {
		hidden[r.Status]--
		id, attempt, status := shorten(oneLine(r.ID), widths[0]), "", f.paint.apply(statusStyles[r.Status], string(r.Status))
		if r.item {
			id = itemIndent + shorten(oneLine(r.ID), widths[0]-len(itemIndent))
		}
		if r.Attempts > 0 {
			attempt = strconv.Itoa(r.Attempts)
		}
		lines = append(lines, line(id, status, oneLine(r.Role), attempt, f.since(r.Started, r.Ended), cost(r.spent), f.detail(r, rest())))
	}
	if _, n := hidden.progress(); n > 0 {
		lines = append(lines, fmt.Sprintf("… and %d more: %s", n, f.counts(hidden)))
	}
	return lines
}

func (f frame) since(start, end time.Time) string {
	switch {
	case start.IsZero():
		return ""
	case !end.IsZero():
		return clock(end.Sub(start))
	case f.now.Sub(start) < time.Minute: // fractions that tick are noise
		return fmt.Sprintf("%ds", max(0, int(f.now.Sub(start).Seconds())))
	}
	return clock(f.now.Sub(start))
}

// until is the time left, in whole seconds or more.
func (f frame) until(end time.Time) string {
	left := max(0, end.Sub(f.now)).Round(time.Second)
	if left < time.Minute {
		return left.String()
	}
	return clock(left)
}

func cost(u ledger.Usage) string {
	switch {
	case u == ledger.Usage{}:
		return ""
	case u.Unpriced:
		return tokens(u.InputTokens+u.OutputTokens) + "tok"
	}
	return dollars(u.USD)
}

func (f frame) detail(r *row, width int) string {
	wait := oneLine(r.WaitingFor)
	switch {
	case r.items != nil && r.urgency == stuck:
		return f.paint.apply(yellow, oneLine(r.unserved))
	case r.items != nil:
		return f.progress(r.items, max(5, min(20, width/4)), runs.Succeeded, runs.Pending)
	case r.Status == runs.Failed:
		return f.paint.apply(red, oneLine(r.Error))
	case r.Reused:
		return f.paint.apply(faint, "reused")
	case r.Status == runs.Succeeded && r.Round > 1:
		return f.paint.apply(faint, fmt.Sprintf("accepted in round %d", r.Round))
	case r.Status.Ended():
		return f.paint.apply(faint, oneLine(r.Error))
	case r.urgency == asking:
		return f.paint.apply(urgent, "needs you: ") + cmp.Or(oneLine(r.question), wait)
	case r.Wait.Kind == runs.WaitSleep:
		return f.paint.apply(faint, "wakes in "+f.until(r.Wait.Until))
	case r.Wait.Kind == runs.WaitSignal && !r.Wait.Until.IsZero():
		return f.paint.apply(yellow, fmt.Sprintf("the signal %s, %s left", oneLine(r.Wait.Name), f.until(r.Wait.Until)))
	case r.Wait.Kind == runs.WaitBudget && !r.Wait.Until.IsZero():
		return f.paint.apply(yellow, fmt.Sprintf("budget %s: %s, or until raised", oneLine(r.Wait.Name), f.until(r.Wait.Until)))
	case !r.Wait.Until.IsZero(): // the time of day would leave no room for the reason
		_, reason, _ := strings.Cut(wait, r.Wait.Until.Format(time.RFC3339))
		return f.paint.apply(yellow, fmt.Sprint("next try in ", max(0, r.Wait.Until.Sub(f.now)).Round(time.Second), reason))
	case r.urgency == stuck:
		return f.paint.apply(yellow, wait)
	case r.Doing != "":
		return oneLine(r.Doing)
	case r.Wait.Kind == runs.WaitRetry && !r.failure.retryAt.IsZero():
		left := max(0, r.failure.retryAt.Sub(f.now)).Round(time.Second)
		return strings.TrimSuffix(fmt.Sprintf("retry in %s: %s", left, r.failure.reason), ": ")
	case r.Wait.Kind == runs.WaitNeeds && strings.Count(wait, " ") == 1: // a single need, whose id may be long
		verb, need, _ := strings.Cut(wait, " ")
		wait = verb + " " + shorten(need, max(8, width-len(verb)-1))
	}
	return f.paint.apply(faint, wait)
}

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
	return strings.Split(ansi.Wrap(text, max(width, 1), ""), "\n")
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
