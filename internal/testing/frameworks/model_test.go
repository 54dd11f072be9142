//go:build interop

package frameworks

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
)

const (
	// turns is how many calls a ticket takes.
	turns = 3
	// replyTokens are mostly reasoning, so that a request which names it by id is far dearer than it looks.
	replyTokens = 10_000
	statuses    = "shipped, packed, delivered"
)

// call is a place in a conversation.
type call struct {
	ticket string
	turn   int
}

func callOf(r modeltest.Request) (c call) {
	for _, m := range r.Messages {
		switch m.Role {
		case "user":
			c.ticket = m.Content
		case "assistant":
			c.turn++
		}
	}
	return c
}

func callsOf(ticket string) (calls []call) {
	for turn := range turns {
		calls = append(calls, call{ticket, turn})
	}
	return calls
}

// support looks up two orders at once and then a third, beside which it refunds that one if the ticket says "refund".
// It answers with the ticket and the tools' results, so a right answer shows that all of them came back.
func support(r modeltest.Request) modeltest.Reply {
	use := func(tool, order string) modeltest.ToolCall {
		return modeltest.Tool(tool, map[string]string{"order": order})
	}
	c := callOf(r)
	turn := modeltest.Turn{Reasoning: "Let me think.", OutputTokens: replyTokens}
	switch c.turn {
	case 0:
		turn.Calls = append(turn.Calls, use("find_order", "A1"), use("find_order", "B2"))
	case 1:
		turn.Calls = append(turn.Calls, use("find_order", "C3"))
		if strings.Contains(c.ticket, "refund") {
			turn.Calls = append(turn.Calls, use("refund", "C3"))
		}
	default:
		turn.Text = fmt.Sprintf("%s: %s", c.ticket, strings.Join(r.Results(), ", "))
	}
	return turn.Reply()
}

// wantPaidOnce checks that the provider gave one whole reply to each call of the tickets, and to no other.
func wantPaidOnce(t *testing.T, bill *modeltest.Bill, tickets ...string) {
	t.Helper()
	got, want := map[call]int{}, map[call]int{}
	for _, charge := range bill.Charges() {
		if !charge.CutOff {
			got[callOf(charge.Request)]++
		}
	}
	for _, ticket := range tickets {
		for _, c := range callsOf(ticket) {
			want[c] = 1
		}
	}
	expect.Equal(t, got, want)
}

// wantBilled checks a run's usage against the provider's charges for its tickets.
func wantBilled(t *testing.T, usage ledger.Usage, bill *modeltest.Bill, tickets ...string) {
	t.Helper()
	var input, output int64
	for _, charge := range bill.Charges() {
		if slices.Contains(tickets, callOf(charge.Request).ticket) {
			input, output = input+int64(charge.InputTokens), output+int64(charge.OutputTokens)
		}
	}
	if usage.InputTokens != input || usage.OutputTokens != output || usage.USD == 0 || usage.Unpriced {
		t.Errorf("the run used %+v, and the provider billed %d tokens in and %d out", usage, input, output)
	}
}
