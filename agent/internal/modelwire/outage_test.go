package modelwire

import (
	"io"
	"testing"

	"example.com/rostrum/agent"
)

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
