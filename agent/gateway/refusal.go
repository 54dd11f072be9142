package gateway

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/base/jsonv"
)

// refusal is an error as a program gets it.
type refusal struct {
	status               int
	message, field, code string
	// body, if set, is the provider's own.
	body json.RawMessage
}

var errEnded = refuse(http.StatusUnauthorized, "the key is not that of an attempt that is running: each attempt is given its own")

func refuse(status int, format string, args ...any) *refusal {
	return &refusal{status: status, message: fmt.Sprintf(format, args...)}
}

// refusalOf is a failure that waiting can't help. Frameworks go by the codes in the provider's body, so that is kept if it is JSON.
func refusalOf(failure *agent.CallError, body []byte) *refusal {
	r := &refusal{status: failure.Status, message: failure.Message}
	switch {
	case r.status == http.StatusTooManyRequests, r.status == 0 && failure.TooLong:
		r.status = http.StatusBadRequest
	case r.status < http.StatusBadRequest:
		r.status, body = http.StatusBadGateway, nil
	}
	if json.Valid(body) {
		r.body = body
	}
	return r
}

var errorTypes = map[int]string{
	http.StatusBadRequest: "invalid_request_error", http.StatusUnauthorized: "authentication_error",
	http.StatusNotFound: "not_found_error", http.StatusRequestEntityTooLarge: "request_too_large",
}

// json is in a form that the clients of all three APIs read, as a body or as an event.
func (r *refusal) json() json.RawMessage {
	if r.body != nil {
		return r.body
	}
	kind := cmp.Or(errorTypes[r.status], "api_error")
	problem := map[string]any{"type": kind, "message": r.message, "code": cmp.Or(r.code, kind), "param": nil}
	if r.field != "" {
		problem["param"] = r.field
	}
	return jsonv.Must(map[string]any{"type": "error", "error": problem, "message": r.message, "sequence_number": 0})
}

func (r *refusal) write(w http.ResponseWriter) {
	w.Header().Set("X-Should-Retry", "false") // all that was worth trying has been tried
	writeJSON(w, r.status, r.json())
}
