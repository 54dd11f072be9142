package gateway

import (
	"encoding/json"
	"slices"

	"example.com/rostrum/agent"
)

// unknownWindow stands for a window that is not known. Few models have a larger one.
const unknownWindow = 1_050_000

// namedIDs are those by which a later request of Responses can name a reply, or an item of it.
type namedIDs struct {
	Response string   `json:"response,omitempty"`
	Items    []string `json:"items,omitempty"`
}

// add reads a whole response, or an event.
func (n *namedIDs) add(data []byte) {
	type item struct{ ID string }
	type response struct {
		ID     string
		Output []item
	}
	var found struct {
		response
		Response response
		Item     item
	}
	_ = json.Unmarshal(data, &found) // what can't be read stays unknown, and so is reserved for in full
	for _, r := range []response{found.response, found.Response, {Output: []item{found.Item}}} {
		if r.ID != "" {
			n.Response = r.ID
		}
		for _, it := range r.Output {
			if it.ID != "" && !slices.Contains(n.Items, it.ID) {
				n.Items = append(n.Items, it.ID)
			}
		}
	}
}

// kept is a call that the provider can add to a later one's input.
type kept struct {
	namedIDs
	Input  int `json:"input"`
	Output int `json:"output"`
}

// kept is nil unless the reply has both ids and a count.
func (n namedIDs) kept(reply agent.Reply) *kept {
	if n.Response == "" && n.Items == nil || reply.InputTokens == 0 {
		return nil
	}
	return &kept{n, int(reply.InputTokens), int(reply.OutputTokens)}
}

func (k *kept) addTo(byID map[string]*kept) {
	for _, id := range append(slices.Clip(k.Items), k.Response) {
		byID[id] = k
	}
	delete(byID, "")
}

// reference is a request's mention of content that it doesn't carry.
type reference struct {
	field, id string
	// whole says that it brings a response's input as well as its output, and carried that the request has the content too.
	whole, carried bool
}

// tokensOf is the most that the references add to a request. unknown is the field of one whose size can't be told.
func (a *Attempt) tokensOf(references []reference) (tokens int, unknown string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	counted := map[*kept]bool{}
	for _, r := range references {
		switch k := a.kept[r.id]; {
		case k == nil && !r.carried:
			return 0, r.field
		case k == nil:
		case r.whole:
			tokens += k.Input + k.Output
		case !counted[k]:
			tokens, counted[k] = tokens+k.Output, true
		}
	}
	return tokens, ""
}
