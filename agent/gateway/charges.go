package gateway

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/jsonv"
)

// unboundedFields have the provider do work that no limit on the reply bounds: in the
// background, with tools or other models of its own, or under another name for that limit.
var unboundedFields = []string{
	"background", "web_search_options", "mcp_servers", "container", "fallbacks", "models", "plugins", "search_parameters", "n_predict", "max_new_tokens",
}

// programsTool matches the types of tools that the program runs. The provider runs any other, and bills for it or for what it reads.
var programsTool = regexp.MustCompile(`^(|function|custom|namespace|local_shell|apply_patch|computer|computer_use_preview|(bash|text_editor|computer|memory)_\d+)$`)

// readCharges finds what the request costs beyond its tokens at the model's prices.
func (c *call) readCharges(in *input) {
	c.unbounded = unboundedField(c.Body)
	factor, unpriced := Surcharge(c.Body)
	if in.audio || strings.Contains(c.Body.Text("modalities"), "audio") {
		unpriced = "audio"
	}
	c.unpriced, c.metered.Unpriced = unpriced, unpriced != "" || c.unbounded != ""
	e := &c.metered.Endpoint
	for _, price := range []**agent.Price{&e.Price, &e.LongPrice} {
		if *price == nil {
			continue
		}
		p := **price
		if in.hourCache {
			p.CacheWrite = max(p.CacheWrite, 2*p.Input)
		}
		*price = p.Times(factor)
	}
}

func unboundedField(body modelwire.Fields) string {
	for _, name := range unboundedFields {
		if !slices.Contains([]string{"", "false", "[]"}, body.Text(name)) {
			return name
		}
	}
	if strings.Contains(body.Text("context_management"), `"compact`) {
		return "context_management"
	}
	for i, raw := range list(body["tools"]) {
		tool := object(raw)
		kind := tool.Text("type")
		// These two are run by whichever side the request says.
		local := kind == "shell" && slices.Contains([]string{"", "local"}, object(tool["environment"]).Text("type")) ||
			kind == "tool_search" && tool.Text("execution") == "client"
		if !local && !programsTool.MatchString(kind) {
			return fmt.Sprintf("tools[%d] (%.60s)", i, kind)
		}
	}
	return ""
}

// Surcharge is what a request's fields multiply the list's prices by. If that can't be told, unpriced names the field.
func Surcharge(body map[string]json.RawMessage) (factor float64, unpriced string) {
	asksFor := func(field string, standard ...string) bool {
		return modelwire.Present(body[field]) && !slices.Contains(standard, jsonv.Text(body[field]))
	}
	switch {
	// What a faster tier costs differs from model to model.
	case asksFor("service_tier", "auto", "default", "flex", "standard_only"):
		return 1, "service_tier"
	case asksFor("speed", "standard"):
		return 1, "speed"
	case asksFor("inference_geo", "global"):
		return 1.1, ""
	}
	return 1, ""
}
