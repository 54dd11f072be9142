package codingcli

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

type geminiResult struct {
	Response *string
	Error    looseText
	Stats    struct {
		Models map[string]struct {
			// Prompt counts the cached tokens too.
			Tokens struct{ Prompt, Tool, Candidates, Thoughts int64 }
		}
	}
}

func readGemini(t *transcript, raw []byte) {
	var r geminiResult
	_ = json.Unmarshal(raw, &r)
	if r.Response == nil && r.Error == "" {
		t.logShort(string(raw))
		return
	}
	t.ended, t.failed, t.reason = true, r.Error != "", string(r.Error)
	if r.Response != nil {
		t.message = *r.Response
		t.log(t.message)
	}
	t.model = strings.Join(slices.Sorted(maps.Keys(r.Stats.Models)), ", ")
	t.usage = unpriced(0, 0)
	for _, m := range r.Stats.Models {
		t.usage = t.usage.Plus(unpriced(m.Tokens.Prompt+m.Tokens.Tool, m.Tokens.Candidates+m.Tokens.Thoughts))
	}
}
