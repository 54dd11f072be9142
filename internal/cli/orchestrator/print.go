package orchestrator

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// show prints a result on standard output: as JSON if that was asked for, or else by text.
func (a *app) show(v any, text func(w io.Writer)) error {
	out := bufio.NewWriter(os.Stdout)
	if a.json {
		data, err := jsonv.Marshal(v)
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s\n", data)
	} else {
		text(out)
	}
	return out.Flush()
}

// note tells the user something that is not a result.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, cli.Printable(fmt.Sprintf(format, args...)))
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// verbatim writes a step's text, ended by a newline.
func verbatim(w io.Writer, text string) { fmt.Fprintln(w, forStdout(text)) }

// forStdout leaves text unchanged for a pipe, and makes it harmless for a terminal.
func forStdout(text string) string {
	if isTerminal(os.Stdout) {
		return cli.Printable(text)
	}
	return text
}

// table prints rows under a header. A cell is cut to one line.
func table[T any](w io.Writer, header string, rows []T, cells func(T) []string) {
	var buf strings.Builder
	t := tabwriter.NewWriter(&buf, 0, 0, 2, ' ', 0)
	fmt.Fprintln(t, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		line := cells(row)
		for i := range line {
			line[i] = cli.Line(line[i], 210)
		}
		fmt.Fprintln(t, strings.Join(line, "\t"))
	}
	_ = t.Flush() // a Builder doesn't fail
	for line := range strings.Lines(buf.String()) {
		fmt.Fprintln(w, strings.TrimRight(line, " \n"))
	}
}

// sparseTable leaves out the columns in which no row has anything.
func sparseTable(w io.Writer, header string, rows [][]string) {
	heads := strings.Fields(header)
	var used []int
	for i := range heads {
		if len(rows) == 0 || slices.ContainsFunc(rows, func(row []string) bool { return row[i] != "" }) {
			used = append(used, i)
		}
	}
	pick := func(row []string) (cells []string) {
		for _, i := range used {
			cells = append(cells, row[i])
		}
		return cells
	}
	table(w, strings.Join(pick(heads), " "), rows, pick)
}

// elapsed is the time from start to end, or to now if there is no end yet.
func elapsed(start, end time.Time) string {
	if start.IsZero() {
		return ""
	}
	if end.IsZero() {
		end = time.Now()
	}
	return brief(end.Sub(start))
}

func brief(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	}
	return d.Round(time.Second).String()
}

func spend(u ledger.Usage) string {
	if u == (ledger.Usage{}) {
		return ""
	}
	cost := fmt.Sprintf("$%.4f", u.USD)
	if u.Unpriced {
		cost = "cost unknown"
	}
	return fmt.Sprintf("%d tokens in, %d out, %s", u.InputTokens, u.OutputTokens, cost)
}

// cost is in dollars, or in tokens where the price is unknown.
func cost(u ledger.Usage) string {
	switch {
	case u == ledger.Usage{}:
		return ""
	case u.Unpriced:
		return fmt.Sprintf("%d tokens", u.InputTokens+u.OutputTokens)
	}
	return fmt.Sprintf("$%.4f", u.USD)
}

func limits(l runs.Limits) string {
	var parts []string
	if l.Tokens > 0 {
		parts = append(parts, fmt.Sprintf("%d tokens", l.Tokens))
	}
	if l.USD > 0 {
		parts = append(parts, fmt.Sprintf("$%g", l.USD))
	}
	if len(parts) == 0 {
		return ""
	}
	return "limit " + strings.Join(parts, " and ")
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// shellWord quotes a word of a command that the user may paste.
func shellWord(word string) string {
	if strings.Trim(word, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/") == "" {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
