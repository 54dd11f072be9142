package modelwire

import (
	"encoding/json"
	"io"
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

func TestAnOutageIsToldFromAStreamThatEndsEarly(t *testing.T) {
	for failure, want := range map[*agent.CallError]bool{
		connectionError(io.EOF): true,
		StreamError([]byte(`{"error":{"type":"overloaded_error","message":"Overloaded"}}`)): true,
		StreamError([]byte(`{"error":{"message":"bad token"}}`)):                            false,
		EndedEarly("EOF"): false,
	} {
		if failure.Down != want || !failure.Transient {
			t.Errorf("got %#v", failure)
		}
	}
}
