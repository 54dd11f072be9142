package plan

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/document"
)

// Lengths are in characters.
const (
	maxTitle      = 300
	maxLabels     = 64
	maxLabelName  = 100
	maxLabelValue = 500
	maxPriority   = 1_000_000
)

// Heading is what a plan says of a run, given its inputs.
type Heading struct {
	// Title is one line. It is empty if the plan has none.
	Title  string
	Labels map[string]string
	// Key is empty if the plan has no Concurrency.
	Key string
}

// Heading evaluates the title, the labels and the key from inputs that have been bound. m may be nil.
func (p *Plan) Heading(m *cost.Meter, inputs *Value) (Heading, error) {
	var h Heading
	scope := Scope{Meter: m, Inputs: inputs}
	title, err := p.Title.JSON(scope)
	if err != nil {
		return Heading{}, fmt.Errorf("title: %w", err)
	}
	if string(title) != "null" {
		h.Title = oneLine(scope.text(title), maxTitle)
	}
	if len(p.Labels) > 0 {
		h.Labels = make(map[string]string, len(p.Labels))
	}
	for _, name := range slices.Sorted(maps.Keys(p.Labels)) {
		if h.Labels[name], err = p.Labels[name].scalar(scope); err != nil {
			return Heading{}, fmt.Errorf("label %s: %w", document.Quote(name), err)
		}
	}
	if err := CheckLabels(h.Labels); err != nil {
		return Heading{}, err
	}
	if p.Concurrency != nil {
		if h.Key, err = p.Concurrency.Name(scope); err != nil {
			return Heading{}, err
		}
	}
	return h, nil
}

// oneLine makes any text fit for a list. A title may come from a stranger, as an issue's does,
// and is no reason to refuse a run.
func oneLine(text string, limit int) string {
	text = strings.TrimSpace(text)
	end := min(len(text), (limit+1)*utf8.UTFMax)
	line := []rune(strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text[:end], ""), breaksLine), " "))
	if len(line) > limit || end < len(text) {
		return string(line[:min(len(line), limit-1)]) + "…"
	}
	return string(line)
}

// breaksLine reports whether a character ends a line, commands a terminal, or reorders the text after it.
func breaksLine(c rune) bool {
	return unicode.In(c, unicode.Cc, unicode.Zl, unicode.Zp) || c >= '\u202a' && c <= '\u202e' || c >= '\u2066' && c <= '\u2069'
}

// CheckLabels refuses labels that a run or a budget can't have.
func CheckLabels(labels map[string]string) error {
	if err := checkLabelCount(len(labels)); err != nil {
		return err
	}
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		if err := checkLabelName(name); err != nil {
			return err
		}
		if err := checkLabelValue(name, labels[name]); err != nil {
			return err
		}
	}
	return nil
}

func checkLabelCount(count int) error {
	if count > maxLabels {
		return fmt.Errorf("there are %d labels, more than the limit of %d", count, maxLabels)
	}
	return nil
}

func checkLabelName(name string) error {
	other := func(c rune) bool {
		return !unicode.In(c, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("_-./:", c)
	}
	switch {
	case name == "":
		return errors.New("a label has no name; give it one, as in team=web")
	case isLonger(name, maxLabelName) || strings.ContainsFunc(name, other):
		return fmt.Errorf("the label name %s may have only letters, digits and _ - . / :, and at most %d of them", document.Quote(name), maxLabelName)
	}
	return nil
}

func checkLabelValue(name, value string) error {
	switch {
	case isLonger(value, maxLabelValue):
		return fmt.Errorf("label %s is longer than the limit of %d characters", document.Quote(name), maxLabelValue)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, breaksLine):
		return fmt.Errorf("label %s must be one line of text with no control characters, not %s", document.Quote(name), document.Quote(value))
	}
	return nil
}

// isLonger reports whether text has more characters than limit, without reading all of a long one.
func isLonger(text string, limit int) bool {
	return len(text) > limit*utf8.UTFMax || utf8.RuneCountInString(text) > limit
}

// CheckPriority refuses one that is out of range.
func CheckPriority(priority int) error {
	if priority < -maxPriority || priority > maxPriority {
		return fmt.Errorf("priority must be from %d to %d, not %d", -maxPriority, maxPriority, priority)
	}
	return nil
}

func (p *parser) readHeading(root *document.Node) {
	if n := root.Get("title"); !n.Unset() {
		p.plan.Title = p.lineTemplate(n, templateField{field: "title", step: noStep, sees: seesInputs})
	}
	p.plan.Concurrency = p.readConcurrency(root.Get("concurrency"), templateField{step: noStep, sees: seesInputs})
	if p.isChild {
		return
	}
	p.plan.Labels = p.readLabels(root.Get("labels"))
	p.plan.Priority = p.readPriority(root.Get("priority"))
}

func (p *parser) readPriority(n *document.Node) int {
	if n.Unset() {
		return 0
	}
	number, _ := document.JSONNumber(n.Text)
	priority, err := strconv.ParseFloat(number, 64)
	if n.Kind != document.Number || err != nil || priority != math.Trunc(priority) || math.Abs(priority) > maxPriority {
		p.Fault(n, "priority must be a whole number from %d to %d, without quotes, not %s", -maxPriority, maxPriority, document.Describe(n))
		return 0
	}
	return int(priority)
}

func (p *parser) readLabels(n *document.Node) map[string]*Template {
	if n.Unset() {
		return nil
	}
	if n.Kind != document.Map {
		p.Fault(n, "labels must be a map such as {team: web}, not %s", document.Describe(n))
		return nil
	}
	if err := checkLabelCount(len(n.Items) / 2); err != nil {
		p.Fault(n, "%v", err)
		return nil
	}
	labels := map[string]*Template{}
	for key, value := range n.Pairs() {
		if err := checkLabelName(key.Text); err != nil {
			p.Fault(key, "%v", err)
			continue
		}
		if value.Unset() {
			p.Fault(key, `label %s has no value; write it as in {team: web}, or give it ""`, document.Quote(key.Text))
			continue
		}
		t := p.lineTemplate(value, templateField{field: "label " + document.Quote(key.Text), step: noStep, sees: seesInputs, want: scalarType})
		if text, fixed := t.fixedText(); fixed {
			if err := checkLabelValue(key.Text, text); err != nil {
				p.Fault(value, "%v", err)
			}
		}
		labels[key.Text] = t
	}
	return labels
}
