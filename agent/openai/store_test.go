package openai

import (
	"testing"

	"example.com/rostrum/internal/testing/expect"
	mt "example.com/rostrum/internal/testing/modeltest"
)

func TestResponsesLeavesNothingWithTheProvider(t *testing.T) {
	m, server := responses(t, 0, mt.Replies(mt.Turn{Reasoning: "hmm", Text: "hi"}.Reply()))
	sentBack(t, m, server)
	for _, r := range server.Requests() {
		expect.Equal(t, string(r.Fields["store"]), "false")
	}
}
