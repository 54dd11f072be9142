package gateway

import (
	"cmp"
	"encoding/json"
	"net/http"
	"strconv"

	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/jsonv"
)

// api is a route that can be metered.
type api struct {
	// operation is as in spans. It is empty for a route that costs nothing.
	operation string
	anthropic bool
	// limitFields are its names for the limit on a reply. A route that has none writes no reply.
	limitFields []string
	// countsOnRequest says that a stream has its usage only if that is asked for, and
	// keepsContent that a request can name what the provider has kept of earlier ones.
	countsOnRequest, keepsContent bool
}

var apis = map[string]api{
	"chat/completions":      {operation: "chat", limitFields: []string{"max_completion_tokens", "max_tokens"}, countsOnRequest: true},
	"responses":             {operation: "chat", limitFields: []string{"max_output_tokens"}, keepsContent: true},
	"embeddings":            {operation: "embeddings"},
	"messages":              {operation: "chat", limitFields: []string{"max_tokens"}, anthropic: true},
	"messages/count_tokens": {anthropic: true},
}

// read makes the call of a program's request.
func (c *call) read(body []byte) *refusal {
	a := c.attempt
	body = a.mask.HideJSON(body)
	if err := jsonv.CheckCount(body); err != nil {
		return refuse(http.StatusRequestEntityTooLarge, "the request is %v", err)
	}
	if err := json.Unmarshal(body, &c.Body); err != nil || c.Body == nil {
		return refuse(http.StatusBadRequest, "the request's body must be one JSON object, and not compressed")
	}
	var refused *refusal
	if c.model, refused = a.gateway.find(c.Body.Text("model"), func(m Model) bool { return m.Anthropic == c.api.anthropic }); refused != nil {
		return refused
	}
	c.Body["model"], c.Stream = jsonv.Must(c.model.ModelID), c.Body.Text("stream") == "true"
	c.AskUsage = c.Stream && c.api.countsOnRequest && object(c.Body["stream_options"]).Text("include_usage") != "true"

	m, in := &c.metered, readInput(c.Body, c.api)
	m.Endpoint, m.Operation, m.Free = c.model.Endpoint, c.api.operation, c.api.operation == ""
	m.Request, m.Bytes = in.request, len(body)-in.notText
	m.Replies = max(count(c.Body, "n"), count(c.Body, "best_of"), count(c.Body, "n_cmpl"))
	m.LeastReply = count(object(c.Body["thinking"]), "budget_tokens")
	c.readLimit()
	if m.Free {
		return nil
	}
	named, unknown := a.tokensOf(in.references)
	m.Unseen = in.unseen + named
	if unknown != "" {
		m.Unseen = cmp.Or(c.model.Window, unknownWindow)
		a.logf("[model %s: the size of what %s names is not known, so under a cap the call reserves a whole window, of %d tokens]", c.model.Name, unknown, m.Unseen)
	}
	c.readCharges(in)
	return nil
}

func (c *call) readLimit() {
	for _, name := range c.api.limitFields {
		if n := count(c.Body, name); n > 0 {
			c.LimitFields, c.ownLimit = append(c.LimitFields, name), max(c.ownLimit, n)
		} else if modelwire.Present(c.Body[name]) { // such as -1, which some servers take for no limit
			c.LimitFields = append(c.LimitFields, name)
		}
	}
	limit := cmp.Or(c.ownLimit, c.model.MaxTokens)
	c.metered.Request.MaxTokens = min(limit, cmp.Or(c.model.MaxTokens, limit))
	if c.api.limitFields == nil {
		c.metered.Request.MaxTokens = 1 // the least that can be reserved for
	}
}

// count reads a field as the most lenient server would. It is 0 unless that gives a number from 1 up.
func count(f modelwire.Fields, name string) int {
	if n, err := strconv.ParseFloat(f.Text(name), 64); err == nil && n >= 1 {
		return int(min(n, 1e8)) // so that products of two still fit
	}
	return 0
}

// object is nil unless raw is one.
func object(raw json.RawMessage) (f modelwire.Fields) {
	_ = json.Unmarshal(raw, &f)
	return f
}

func list(raw json.RawMessage) (items []json.RawMessage) {
	_ = json.Unmarshal(raw, &items) // whatever else it is, the provider refuses
	return items
}
