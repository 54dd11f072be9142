package worker

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/base/jsonv"
)

// checkpoint is a stored form: the result of a once, or a note of a delegation.
type checkpoint struct {
	// Once is the call's name, the digest of its arguments and its number among such calls. Place is its name and
	// its number among all of that name. Each follows the Once of the function that it was made in, and a slash.
	Once  string          `json:"once,omitempty"`
	Place string          `json:"place,omitempty"`
	Value json.RawMessage `json:"value,omitempty"`
	// Used are the outcomes of waits that the function was given.
	Used []string `json:"used,omitempty"`
	// Delegation is the digest of some subtasks, whose results will be at index At of the task's Delegations.
	Delegation string `json:"delegation,omitempty"`
	At         int    `json:"at,omitempty"`
}

// result is a once's.
type result struct {
	value   json.RawMessage
	claimed bool
}

// history is what earlier attempts have left for a handler that starts again.
type history struct {
	of      *process.Task
	results map[string]*result // by Once
	places  map[string][]*result
	digests map[int]string // of delegations, by index
	// used are the outcomes of waits that a call has been given. Each goes to one.
	used map[string]bool
}

func readHistory(t *process.Task) history {
	h := history{of: t, results: map[string]*result{}, places: map[string][]*result{}, digests: map[int]string{}, used: map[string]bool{}}
	for _, raw := range t.Checkpoints {
		var c checkpoint
		switch err := json.Unmarshal(raw, &c); {
		case err != nil: // the role was of another kind
		case c.Once != "":
			r := &result{value: c.Value}
			h.results[c.Once], h.places[c.Place] = r, append(h.places[c.Place], r)
			for _, outcome := range c.Used {
				h.used[outcome] = true
			}
		case c.Delegation != "":
			h.digests[c.At] = c.Delegation // an earlier note is from an attempt that died before its report
		}
	}
	return h
}

// unclaimed returns a result of that place which no call has had, if there is one.
func (h history) unclaimed(place string) *result {
	for _, r := range h.places[place] {
		if !r.claimed {
			return r
		}
	}
	return nil
}

// Saved is for the gateway: whether an earlier attempt finished the once, or one that it was in.
func (h history) Saved(key string) bool {
	for end := len(key); end > 0; end = strings.LastIndexByte(key[:end], '/') {
		if h.results[key[:end]] != nil {
			return true
		}
	}
	return false
}

// answer returns the first that is to the same text and unused. What was approved in one round is not in the next, whose work is new.
func (h history) answer(text string, approval bool) (outcome string, value json.RawMessage) {
	for i, a := range h.of.Answers {
		if cmp.Or(a.Asked, a.Question) != text || a.Approval != approval || approval && a.Round != h.of.Round {
			continue
		}
		if outcome := fmt.Sprint("answer ", i); !h.used[outcome] {
			return outcome, a.Answer
		}
	}
	return "", nil
}

// delegated is answer for subtasks.
func (h history) delegated(digest string) (outcome string, value json.RawMessage) {
	for i, results := range h.of.Delegations {
		if h.digests[i] != digest {
			continue
		}
		if outcome := fmt.Sprint("delegation ", i); !h.used[outcome] {
			return outcome, jsonv.Must(results)
		}
	}
	return "", nil
}
