package modelwire

import (
	"encoding/json"
	"testing"

	"example.com/rostrum/agent"
)

func TestOnlyAnAPIsMakerGetsASchemaBesideToolsBeforeTheFinalRequest(t *testing.T) {
	req := agent.Request{Schema: json.RawMessage(`{}`), Tools: []agent.Tool{{Name: "read"}}}
	if maker, other := SchemaOption(req, true), SchemaOption(req, false); len(maker) != 1 || len(other) != 0 {
		t.Errorf("the maker gets %+v, and another %+v", maker, other)
	}
	if req.Final = true; len(SchemaOption(req, false)) != 1 {
		t.Error("the final request goes without its schema")
	}
}
