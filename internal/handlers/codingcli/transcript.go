package codingcli

import (
	"cmp"
	"encoding/json"
	"strings"

	"example.com/rostrum/ledger"
)

// transcript is what has been understood of one run of a program. Events are
// decoded leniently: their fields come and go between versions, and one of an
// unexpected type must not hide the rest.
type transcript struct {
	// log takes a line for people. logShort shows only its start.
	log, logShort func(string)

	// ended is set by the program's final event, and failed if that is an error.
	ended, failed bool
	// overBudget says that the program stopped at its limit on dollars.
	overBudget bool
	message    string
	structured json.RawMessage
	// reason is the latest error, which need not have been the end.
	reason string

	model string
	usage ledger.Usage
	// calls holds usage by message, for a program that is stopped before it gives its total.
	calls map[string]ledger.Usage
}

func (t *transcript) used() ledger.Usage {
	total := t.usage
	for _, call := range t.calls {
		total = total.Plus(call)
	}
	return total
}

// unpriced is the usage of a program that gave no cost, which is never taken for free.
func unpriced(input, output int64) ledger.Usage {
	return ledger.Usage{InputTokens: input, OutputTokens: output, Unpriced: true}
}

// looseText is an error or a tool's result, in any of the shapes that those have:
// text, an object with a message or a text, or a list of them.
type looseText string

func (p *looseText) UnmarshalJSON(raw []byte) error {
	var (
		text   string
		list   []looseText
		object struct{ Message, Text looseText }
	)
	switch {
	case json.Unmarshal(raw, &text) == nil:
	case json.Unmarshal(raw, &list) == nil:
		for _, entry := range list {
			text += string(entry) + "\n"
		}
	case json.Unmarshal(raw, &object) == nil:
		text = cmp.Or(string(object.Message), string(object.Text), string(raw))
	}
	*p = looseText(strings.TrimSpace(text))
	return nil
}
