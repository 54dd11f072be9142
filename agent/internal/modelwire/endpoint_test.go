package modelwire

import (
	"encoding/json"
	"testing"

	"example.com/rostrum/agent"
)

func TestOnlyAnOfficialServerGetsASchemaBesideToolsBeforeTheFinalRequest(t *testing.T) {
	req := agent.Request{Schema: json.RawMessage(`{}`), Tools: []agent.Tool{{Name: "read"}}}
	if official, other := (&Endpoint{Official: true}).SchemaOption(req), new(Endpoint).SchemaOption(req); len(official) != 1 || len(other) != 0 {
		t.Errorf("the official server gets %+v, and another %+v", official, other)
	}
	req.Final = true
	if len(new(Endpoint).SchemaOption(req)) != 1 {
		t.Error("the final request goes without its schema")
	}
}
