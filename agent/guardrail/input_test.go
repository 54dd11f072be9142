package guardrail

import (
	"testing"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/testing/expect"
)

func TestABlockedMessageIsWithheldWhereABlockedTaskFails(t *testing.T) {
	capability, err := New(Config{Command: []string{"sh", "-c", `cat >/dev/null; echo '{"action":"block","reason":"rude"}'`}, On: []string{onInput}})
	expect.NoError(t, err)
	kit, err := capability(t.Context(), new(agent.Session))
	expect.NoError(t, err)
	expect.Error(t, kit.BeforeInput(t.Context(), &agent.Input{Text: "WORDS"}), "rude")
	message := agent.Input{Text: "WORDS", FromPerson: true}
	expect.NoError(t, kit.BeforeInput(t.Context(), &message))
	expect.Equal(t, message.Text, "[The message is withheld: guardrail 1 blocked the input: rude]")
}
