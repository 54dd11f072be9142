package files

import (
	"os"
	"strings"
	"testing"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/testing/expect"
)

func TestAConversationKeepsTheInstructionsThatItFirstFound(t *testing.T) {
	t.Chdir(t.TempDir())
	shown := func(s *agent.Session, thenWritten string) string {
		t.Helper()
		kit, err := Instructions(Config{})(t.Context(), s)
		expect.NoError(t, err)
		expect.NoError(t, os.WriteFile("AGENTS.md", []byte(thenWritten), 0o600))
		return kit.Instructions
	}
	early, late := new(agent.Session), new(agent.Session)
	if got := shown(early, "ONE") + shown(early, "ONE"); got != "" {
		t.Errorf("a conversation that began with no file was shown %q", got)
	}
	if first, again := shown(late, "TWO"), shown(late, "TWO"); !strings.Contains(first, "ONE") || again != first {
		t.Errorf("got %q, and then %q", first, again)
	}
}
