package codingcli

import (
	"cmp"
	"encoding/json"

	"example.com/rostrum/ledger"
)

type claudeUsage struct {
	Input        int64 `json:"input_tokens"`
	CacheWritten int64 `json:"cache_creation_input_tokens"`
	CacheRead    int64 `json:"cache_read_input_tokens"`
	Output       int64 `json:"output_tokens"`
}

// total adds the cached tokens, which input_tokens leaves out.
func (u claudeUsage) total() ledger.Usage {
	return unpriced(u.Input+u.CacheWritten+u.CacheRead, u.Output)
}

type claudeEvent struct {
	Type, Subtype, Model string
	Message              struct {
		ID      string
		Usage   *claudeUsage
		Content []claudeBlock
	}
	IsError    *bool `json:"is_error"`
	Result     string
	Errors     looseText
	Structured json.RawMessage `json:"structured_output"`
	Usage      *claudeUsage
	USD        *float64 `json:"total_cost_usd"`
}

type claudeBlock struct {
	Type, Text, Name string
	Input            json.RawMessage
	Content          looseText
	IsError          bool `json:"is_error"`
}

func readClaude(t *transcript, raw []byte) {
	var e claudeEvent
	_ = json.Unmarshal(raw, &e)
	switch e.Type {
	case "system":
		t.model = cmp.Or(e.Model, t.model)
	case "assistant", "user":
		// Each block of a message comes as an event, with the whole message's usage.
		if e.Message.Usage != nil {
			t.calls[e.Message.ID] = e.Message.Usage.total()
		}
		for _, block := range e.Message.Content {
			block.show(t)
		}
	case "result":
		e.readResult(t)
	}
}

func (b claudeBlock) show(t *transcript) {
	switch {
	case b.Type == "text":
		t.log(b.Text)
	case b.Type == "tool_use":
		t.logShort("> " + b.Name + " " + string(b.Input))
	case b.Type == "tool_result" && b.IsError:
		t.logShort("  failed: " + string(b.Content))
	}
}

func (e *claudeEvent) readResult(t *transcript) {
	if string(e.Structured) == "null" {
		e.Structured = nil
	}
	t.ended, t.message, t.structured = true, e.Result, e.Structured
	// A failure to log in has the subtype "success". So the subtype only explains,
	// or decides when nothing else does.
	t.failed = e.Subtype != "success" && e.Subtype != ""
	if e.IsError != nil && (*e.IsError || e.Result != "" || e.Structured != nil) {
		t.failed = *e.IsError
	}
	t.overBudget = t.failed && e.Subtype == "error_max_budget_usd"
	if e.Subtype == "success" {
		e.Subtype = ""
	}
	t.reason = cmp.Or(e.Result, string(e.Errors), e.Subtype)

	t.usage = t.used()
	if e.Usage != nil {
		t.usage = e.Usage.total()
	}
	clear(t.calls)
	if e.USD != nil {
		t.usage.USD, t.usage.Unpriced = *e.USD, false
	}
}
