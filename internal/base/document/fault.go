package document

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

const (
	maxShown   = 200
	maxKept    = 200_000
	maxMessage = 400
	maxQuoted  = 80
)

// Fault is one thing wrong with a file. Lines and columns count from 1, and
// columns are in characters.
//
// Package plan exports Fault and Faults as aliases, so their fields and methods are public API.
type Fault struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

// Faults is all that is wrong with a file, in order of position. After the
// first 200, one last entry counts the rest.
type Faults []Fault

// Error gives one FILE:LINE:COL: message a line.
func (fs Faults) Error() string {
	lines := make([]string, len(fs))
	for i, f := range fs {
		lines[i] = fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
	}
	return strings.Join(lines, "\n")
}

// Reader takes typed values from a file's nodes. Where one doesn't fit, it
// records a fault and carries on, so that one pass finds every fault.
type Reader struct {
	// Subject starts the message of each fault recorded while it is set.
	Subject Subject

	file      string
	root      *Node
	faults    Faults
	seen      map[Fault]bool
	dropped   int
	comparing int // names compared so far in looking for suggestions
}

// Subject is the thing that a fault is in, such as the step "build".
type Subject struct{ Kind, Name string }

// Fault records a fault at n, or at the start of the file if n is nil. A fault
// in a node that is read many times, as a default or an anchor is, counts once.
func (r *Reader) Fault(n *Node, format string, args ...any) {
	if len(r.faults) >= maxKept {
		r.dropped++
		return
	}
	f := Fault{File: r.file, Line: 1, Column: 1, Message: printable(fmt.Sprintf(format, args...))}
	if n != nil {
		f.Line, f.Column = max(1, int(n.line)), max(1, int(n.column))
	}
	if r.seen[f] {
		return
	}
	if r.seen == nil {
		r.seen = map[Fault]bool{}
	}
	r.seen[f] = true
	if r.Subject.Name != "" {
		f.Message = printable(r.Subject.Kind + " " + Quote(r.Subject.Name) + ": " + f.Message)
	}
	r.faults = append(r.faults, f)
}

// Err returns the Faults, or nil if there are none.
func (r *Reader) Err() error {
	if len(r.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(r.faults, func(a, b Fault) int {
		return cmp.Or(a.Line-b.Line, a.Column-b.Column)
	})
	if len(r.faults) <= maxShown {
		return r.faults
	}
	shown := slices.Clone(r.faults[:maxShown+1])
	shown[maxShown].Message = fmt.Sprintf("and %d more, from here on", len(r.faults)+r.dropped-maxShown)
	return shown
}

// printable makes a message one short line that is safe to print on a terminal.
func printable(message string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) {
			return ' '
		}
		return c
	}, Shorten(message, maxMessage))
}

// Shorten cuts the middle out of text longer than about limit bytes.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit/2]+"…"+text[len(text)-limit/2:], "")
}

// Quote shows a user's text in a message.
func Quote(text string) string { return strconv.Quote(Shorten(text, maxQuoted)) }
