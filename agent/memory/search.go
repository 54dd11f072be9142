package memory

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/rostrum/agent/internal/rank"
	"example.com/rostrum/bus"
)

const (
	maxMatches   = 8
	passageBytes = 1500
	// maxDropped bounds the time that a search takes.
	maxDropped = 16 << 20
)

// passage is the unit of ranking, so that a long text is found by any part of it.
type passage struct {
	// source is shown above the text. A note's name is searched with each of its passages.
	source, name, text string
}

func (m *memory) search(ctx context.Context, arguments struct{ Query string }) (string, error) {
	query := strings.TrimSpace(arguments.Query)
	notes, err := m.notebook.Read(ctx)
	if err != nil {
		return "", err
	}
	slices.Reverse(notes) // so that the newer wins a tie
	if query == "" {
		return list(notes), nil
	}
	var shown []string
	var passages []passage
	for _, note := range notes {
		// Another role's note may hold this one's secret, which a cut would hide from the mask.
		content := m.session.Mask(note.Content)
		if note.Name == query {
			shown = append(shown, "## "+describe(note)+"\n"+content)
		} else {
			passages = append(passages, split(describe(note), note.Name, content)...)
		}
	}
	passages = append(passages, m.dropped()...)
	texts := make([]string, len(passages))
	for i, p := range passages {
		texts[i] = p.name + "\n" + p.text
	}
	best := rank.Best(query, texts)
	for _, i := range best[:min(len(best), maxMatches)] {
		shown = append(shown, "## "+passages[i].source+"\n"+passages[i].text)
	}
	switch {
	case len(shown) == 0:
		return fmt.Sprintf("Nothing matches. Notes in the notebook: %d.", len(notes)), nil
	case len(best) > maxMatches:
		shown = append(shown, fmt.Sprintf("[weaker matches left out: %d]", len(best)-maxMatches))
	}
	return strings.Join(shown, "\n\n"), nil
}

func describe(note bus.Note) string {
	return fmt.Sprintf("Note %q, written %s", note.Name, note.Time.UTC().Format(time.DateOnly))
}

func list(notes []bus.Note) string {
	if len(notes) == 0 {
		return "The notebook is empty."
	}
	lines := make([]string, len(notes))
	for i, note := range notes {
		lines[i] = fmt.Sprintf("%s, %d bytes", describe(note), len(note.Content))
	}
	return strings.Join(lines, "\n")
}

// dropped returns the latest of what has left the model's window. Earlier
// searches are left out: they would match best, and say nothing new.
func (m *memory) dropped() (passages []passage) {
	tools := map[string]string{}
	for _, message := range m.session.Transcript() {
		for _, call := range message.Calls {
			tools[call.ID] = call.Name
		}
	}
	room := maxDropped
	add := func(source, text string) {
		room -= len(text)
		if room >= 0 {
			passages = append(passages, split("Earlier in this conversation, "+source, "", text)...)
		}
	}
	for _, message := range slices.Backward(m.session.Dropped()) {
		if message.FromModel {
			add("you said", message.Text)
		} else {
			add("you were told", message.Text)
		}
		for _, call := range message.Calls {
			if call.Name != searchTool {
				add("you called "+call.Name, call.Arguments)
			}
		}
		for _, result := range message.Results {
			if tool := tools[result.ID]; tool != searchTool {
				add(tool+" returned", result.Text)
			}
		}
	}
	return passages
}

// split cuts at the end of a line if it can, and else of a word.
func split(source, name, text string) (passages []passage) {
	for text != "" {
		end := len(text)
		if end > passageBytes {
			end = strings.LastIndexByte(text[:passageBytes], '\n') + 1
			if end < passageBytes/2 {
				end = strings.LastIndexAny(text[:passageBytes], " \t\n,") + 1
			}
			if end < passageBytes/2 {
				for end = passageBytes; end > passageBytes-utf8.UTFMax && !utf8.RuneStart(text[end]); {
					end--
				}
			}
		}
		passages = append(passages, passage{source, name, strings.TrimRight(text[:end], "\n")})
		text = text[end:]
	}
	for i := 0; len(passages) > 1 && i < len(passages); i++ {
		passages[i].source += fmt.Sprintf(" (part %d of %d)", i+1, len(passages))
	}
	return passages
}
