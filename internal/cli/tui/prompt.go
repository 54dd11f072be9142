package tui

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli/questions"
	"example.com/rostrum/runs"
)

// reply is an answer, an approval, or a rejection with its note.
type reply struct {
	question runs.Question
	text     string
	reject   bool
}

func (r reply) send(ctx context.Context, c *client.Client) error {
	switch {
	case r.question.Kind == runs.KindQuestion:
		return questions.Answer(ctx, c, r.question, r.text)
	case r.reject:
		return c.Reject(ctx, r.question.ID, r.text)
	}
	return c.Approve(ctx, r.question.ID, "")
}

func promptLabel(q runs.Question, rejecting bool) string {
	switch {
	case rejecting:
		return "Why not? "
	case q.Kind == runs.KindApproval:
		return "Approve? [y/n] "
	}
	return "> "
}

func isOneOf(typed string, words ...string) bool {
	return slices.Contains(words, strings.ToLower(strings.TrimSpace(typed)))
}

type replied struct {
	question string
	err      error
}

// keyGap is the pause after which a key counts as pressed on purpose. It is longer than
// a double press, and than the delay before a held key repeats.
const keyGap = 700 * time.Millisecond

// prompt puts the open questions to the person, one at a time.
type prompt struct {
	send func(reply) error

	open     []runs.Question
	at       int
	unlisted int             // open questions that come after the page in open
	settled  map[string]bool // the questions that were replied to here, which a snapshot may still list
	sending  bool
	notice   string
	// ignoringSince is when the question in sight closed, or the latest key since. What the
	// person is still typing was meant for that one, so the next is neither shown
	// nor answered until they have stopped for a moment.
	ignoringSince time.Time
	// drafts holds what was typed for the questions that Tab has left.
	drafts map[string]draft
	draft
}

// draft is what belongs to the question in sight.
type draft struct {
	typed          []rune
	cursor, scroll int
	rejecting      bool
	entered        time.Time // the latest Enter
	body           []string  // wrapped to bodyWidth
	bodyWidth      int
}

// setOpen replaces the open questions. The one in sight stays there for as long as it is open.
func (p *prompt) setOpen(questions []runs.Question) {
	questions = slices.DeleteFunc(slices.Clone(questions), func(q runs.Question) bool { return p.settled[q.ID] })
	at := 0
	if len(p.open) > 0 {
		was := p.open[p.at]
		at = slices.IndexFunc(questions, func(q runs.Question) bool { return q.ID == was.ID })
		if at < 0 {
			if !p.sending && !p.settled[was.ID] {
				p.notice = "The question of " + oneLine(was.Step) + " is no longer needed."
			}
			p.ignoringSince = time.Now()
			at, p.draft = 0, draft{}
			if len(questions) > 0 {
				p.restoreDraft(questions[0].ID)
			}
		}
	}
	p.open, p.at = questions, at
}

func (p *prompt) nextQuestion() {
	if p.drafts == nil {
		p.drafts = map[string]draft{}
	}
	p.drafts[p.open[p.at].ID] = p.draft
	p.at, p.notice = (p.at+1)%len(p.open), ""
	p.restoreDraft(p.open[p.at].ID)
}

// restoreDraft brings back what was typed for a question. A "y" is not kept: with
// it there, one Enter too many would approve what has only just appeared.
func (p *prompt) restoreDraft(id string) {
	p.draft = p.drafts[id]
	delete(p.drafts, id)
	if isOneOf(string(p.typed), "y", "yes") {
		p.typed, p.cursor = nil, 0
	}
}

func (p *prompt) finishReply(r replied) {
	p.sending = false
	if r.err != nil {
		p.notice = r.err.Error()
		return
	}
	if p.settled == nil {
		p.settled = map[string]bool{}
	}
	p.settled[r.question] = true
	p.setOpen(p.open)
}

// ignoringFor is how much longer keys are ignored, and the next question is hidden.
func (p *prompt) ignoringFor() time.Duration { return time.Until(p.ignoringSince.Add(keyGap)) }

// acceptKey reports whether a key is to be used. One that comes too soon lengthens the wait.
func (p *prompt) acceptKey() bool {
	if p.ignoringFor() > 0 {
		p.ignoringSince = time.Now()
		return false
	}
	return len(p.open) > 0 && !p.sending
}

func (p *prompt) insert(text string) {
	if !p.acceptKey() {
		return
	}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	runes := slices.DeleteFunc([]rune(text), func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' })
	p.typed = slices.Insert(p.typed, p.cursor, runes...)
	p.cursor += len(runes)
}

func (p *prompt) press(key tea.KeyPressMsg) tea.Cmd {
	if !p.acceptKey() {
		return nil
	}
	cut := func(from, to int) { p.typed, p.cursor = slices.Delete(p.typed, from, to), from }
	switch key.String() {
	case "enter", "ctrl+j":
		return p.enter()
	case "tab":
		if len(p.open) > 1 {
			p.nextQuestion()
		}
	case "esc":
		p.draft, p.notice = draft{}, ""
	case "up":
		p.scroll--
	case "down":
		p.scroll++
	case "pgup":
		p.scroll -= 8
	case "pgdown":
		p.scroll += 8
	case "left":
		p.cursor = max(0, p.cursor-1)
	case "right":
		p.cursor = min(len(p.typed), p.cursor+1)
	case "home", "ctrl+a":
		p.cursor = 0
	case "end", "ctrl+e":
		p.cursor = len(p.typed)
	case "backspace", "ctrl+h":
		cut(max(0, p.cursor-1), p.cursor)
	case "delete", "ctrl+d":
		cut(p.cursor, min(len(p.typed), p.cursor+1))
	case "ctrl+u":
		cut(0, p.cursor)
	case "ctrl+k":
		cut(p.cursor, len(p.typed))
	case "ctrl+w":
		before := strings.TrimRight(string(p.typed[:p.cursor]), " ")
		cut(len([]rune(before[:strings.LastIndexByte(before, ' ')+1])), p.cursor)
	default:
		p.insert(key.Text)
	}
	return nil
}

// enter is needed even for y and n, so that no stray key approves anything.
func (p *prompt) enter() tea.Cmd {
	r := reply{question: p.open[p.at], text: string(p.typed), reject: p.rejecting}
	// The Enter that ends an "n" must not also send the rejection without its note.
	again := time.Since(p.entered) < keyGap
	p.entered = time.Now()
	if r.text == "" && (again || r.question.Kind == runs.KindQuestion) {
		return nil
	}
	p.notice = ""
	if r.question.Kind == runs.KindApproval && !p.rejecting && !isOneOf(r.text, "y", "yes") {
		p.typed, p.cursor = nil, 0
		p.rejecting = isOneOf(r.text, "n", "no")
		return nil
	}
	p.sending = true
	send := p.send
	return func() tea.Msg { return replied{r.question.ID, send(r)} }
}

// panel shows the question in about height lines. column is the cursor's, on
// the last of them, or 0 if nothing can be typed.
func (p *prompt) panel(f frame, height int, keys bool) (lines []string, column int) {
	if len(p.open) == 0 || p.ignoringFor() > 0 {
		return nil, 0
	}
	q := p.open[p.at]
	title := oneLine(q.Step)
	if q.Review != "" {
		title += ", review " + oneLine(q.Review) + ","
	}
	if q.Run != f.run.ID {
		title += " (child run " + oneLine(q.Run) + ")"
	}
	if p.bodyWidth != f.width {
		p.body, p.bodyWidth = questionBody(title, q, f), f.width
	}
	var hints, foot []string
	if len(p.open) > 1 {
		hints = append(hints, fmt.Sprintf("question %d of %d", p.at+1, len(p.open)+p.unlisted))
		if keys {
			hints = append(hints, "Tab for the next")
		}
	}
	if !q.Expires.IsZero() {
		hints = append(hints, "expires in "+max(0, q.Expires.Sub(f.now)).Round(time.Second).String())
	}
	if p.notice != "" {
		notice := wrap(p.notice, f.width)
		for _, line := range notice[:min(3, len(notice))] {
			foot = append(foot, f.paint.apply(yellow, line))
		}
	}
	room := max(1, height-len(foot)-3)
	p.scroll = max(0, min(p.scroll, len(p.body)-room))
	shown := p.body[p.scroll:min(len(p.body), p.scroll+room)]
	if len(shown) < len(p.body) {
		hints = append(hints, fmt.Sprintf("lines %d-%d of %d", p.scroll+1, p.scroll+len(shown), len(p.body)))
		if keys {
			hints = append(hints, "↑↓ to scroll")
		}
	}
	if len(hints) > 0 {
		foot = slices.Insert(foot, 0, f.paint.apply(faint, strings.Join(hints, ", ")))
	}
	lines = slices.Concat([]string{""}, shown, foot)
	switch {
	case keys:
		line, column := p.input(q, f)
		return append(lines, line), column
	case q.Kind == runs.KindApproval:
		return append(lines, "Reply with: orchestrator approve|reject "+oneLine(q.ID)), 0
	}
	return append(lines, "Reply with: orchestrator answer "+oneLine(q.ID)+" VALUE"), 0
}

func questionBody(title string, q runs.Question, f frame) []string {
	lines := wrap(title+" asks: "+q.Text, f.width)
	for i := range lines {
		lines[i] = f.paint.apply(bold, lines[i])
	}
	add := func(first, rest, text string) {
		for _, line := range wrap(text, f.width-4) {
			lines, first = append(lines, f.paint.apply(faint, first)+line), rest
		}
	}
	for _, criterion := range q.Criteria {
		add("  - ", "    ", criterion)
	}
	if q.Schema != nil {
		add("  ", "  ", questions.Expected(q))
	}
	if q.Candidate != nil {
		add("  │ ", "  │ ", jsonv.Text(q.Candidate))
	}
	return lines
}

// input is the line that is being typed, moved sideways to keep the cursor in sight.
func (p *prompt) input(q runs.Question, f frame) (line string, column int) {
	label := promptLabel(q, p.rejecting)
	visible := strings.NewReplacer("\n", "↵", "\t", " ").Replace
	before := shorten(visible(string(p.typed[:p.cursor])), max(2, f.width-len(label)-2))
	return f.paint.apply(urgent, label) + before + visible(string(p.typed[p.cursor:])), len(label) + ansi.StringWidth(before)
}
