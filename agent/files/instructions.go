package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"example.com/rostrum/agent"
)

const (
	instructionBytes = 64 << 10
	instructionsKey  = "files.instructions"
)

var instructionFiles = []string{"AGENTS.md", "CLAUDE.md"}

// Instructions returns the capability that shows the model the working
// directory's AGENTS.md, or else its CLAUDE.md. A conversation keeps what it
// first found, even if that was nothing, so an agent that writes such a file
// doesn't come back from a wait with instructions that it wrote itself. A reviewer is shown the
// file of the run's base or, with no workspace, none that has changed since the run began.
func Instructions(c Config) agent.Capability {
	return func(ctx context.Context, s *agent.Session) (agent.Kit, error) {
		var text *string
		if err := s.Load(instructionsKey, &text); err != nil {
			return agent.Kit{}, err
		}
		if text != nil {
			return agent.Kit{Instructions: *text}, nil
		}
		from, err := c.instructionSource(ctx, s, instructionFiles...)
		if err != nil {
			return agent.Kit{}, err
		}
		found := from.findInstructions(s)
		return agent.Kit{Instructions: found}, s.Save(instructionsKey, found)
	}
}

func (d directory) findInstructions(s *agent.Session) string {
	t, err := d.open()
	if err != nil {
		s.Logf("[no repository instructions are shown: %v]", err)
		return ""
	}
	defer func() { _ = t.root.Close() }()
	for _, name := range instructionFiles {
		if text, err := t.instructions(name); err != nil {
			s.Logf("[%s is not shown: %v]", name, err)
		} else if text != "" {
			return text
		}
	}
	return ""
}

// instructions returns nothing for a file that is absent or blank.
func (t *tree) instructions(name string) (string, error) {
	if _, err := t.root.Lstat(name); errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	// More is read than is shown, and masked before the cut, which could otherwise leave half of a secret.
	text, more, err := t.text(name, 2*instructionBytes)
	text = strings.TrimSpace(t.mask(text))
	if err != nil || text == "" {
		return "", err
	}
	if more || len(text) > instructionBytes {
		text = strings.ToValidUTF8(text[:min(len(text), instructionBytes)], "") +
			fmt.Sprintf("\n[Only the first %d KiB of %s are shown.]", instructionBytes>>10, name)
	}
	return fmt.Sprintf("<repository_instructions file=%q>\n%s\n</repository_instructions>", name, text), nil
}
