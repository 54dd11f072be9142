package agent

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestALongInputIsReservedAndCountedAtItsHigherPrice(t *testing.T) {
	r := &route{Endpoint: Endpoint{Price: &Price{Input: 1e6, Output: 2e6}, LongPrice: &Price{Input: 3e6, Output: 4e6}, LongTokens: 1000}}
	expect.Equal(t, r.usage(Reply{InputTokens: 1000, OutputTokens: 1}).USD, 1002.0)
	expect.Equal(t, r.usage(Reply{InputTokens: 1001, OutputTokens: 1}).USD, 3007.0)
	for text, perToken := range map[string]float64{"Hello.": 1, strings.Repeat("word ", 2000): 3} {
		reserved := r.cost(Request{Messages: []Message{{Text: text}}}, callBasis{}).with(0)
		expect.Equal(t, reserved.USD, perToken*float64(reserved.Tokens))
	}
}
