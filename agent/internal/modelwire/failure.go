package modelwire

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/redact"
)

// problem is an error as servers describe it.
type problem struct {
	message, code, kind string
	// notes are the names that the message is no use without.
	notes []string
}

// parseProblem reads an error's body, or takes all of it for the message. Servers
// wrap an error in lists and objects, and gateways put another's body in their own.
func parseProblem(body json.RawMessage, depth int) problem {
	const deepest = 6
	text := jsonv.Text(body)
	var list []json.RawMessage
	var f Fields
	switch {
	case depth < deepest && json.Unmarshal([]byte(text), &list) == nil && len(list) > 0:
		return parseProblem(list[0], depth+1)
	case depth == deepest || json.Unmarshal([]byte(text), &f) != nil:
		return problem{message: text}
	}
	p := problem{message: text}
	for _, name := range []string{"error", "message", "msg"} {
		if f.Text(name) == "" {
			continue
		}
		p = parseProblem(f[name], depth+1)
		// Beside a bare name of an error, the message says more.
		if message := f.Text("message"); name == "error" && f[name][0] == '"' && message != "" {
			p = problem{message: message, notes: []string{p.message}}
		}
		break
	}
	p.code, p.kind = cmp.Or(p.code, f.Text("code")), cmp.Or(p.kind, f.Text("type"))
	for _, name := range []string{"code", "param"} {
		if Present(f[name]) && f[name][0] == '"' {
			p.notes = append(p.notes, f.Text(name))
		}
	}
	// OpenRouter says only "Provider returned error", and has the provider's words here.
	var metadata Fields
	if json.Unmarshal(f["metadata"], &metadata) == nil && metadata.Text("raw") != "" {
		raw := parseProblem(metadata["raw"], depth+1)
		p.message += ": " + raw.message
		p.kind, p.notes = cmp.Or(raw.kind, p.kind), append(p.notes, raw.notes...)
	}
	return p
}

// Present reports whether a field was sent, and isn't null.
func Present(raw json.RawMessage) bool { return len(raw) > 0 && string(raw) != "null" }

func mentions(text string, phrases ...string) bool {
	text = strings.ToLower(text)
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// echo is where a validator starts to quote the request, whose words say nothing of the failure.
var echo = regexp.MustCompile(`(?s)['"]input['"]: .*|"input":.*`)

// callError says what can be done about the problem. A status of 0 is an error in a stream that gave none.
func (p problem) callError(status int) *agent.CallError {
	failure := &agent.CallError{Status: status, Message: p.message}
	for _, note := range p.notes {
		if !strings.Contains(failure.Message, note) {
			failure.Message += " (" + note + ")"
		}
	}
	words := strings.ToLower(strings.Join(append(p.notes, p.kind, echo.ReplaceAllString(p.message, "")), " "))
	switch {
	// This is first, as such a message quotes what the model wrote.
	case mentions(words, botchedWords...):
		failure.Transient, failure.Botched = true, true
	case meansBadSchema(status, words):
	case meansBusy(status, words):
		failure.Transient, failure.Down = true, true
	case meansNoCredit(status, words):
		failure.Quota = true
	case meansTooLong(status, words):
		failure.TooLong = true
	default:
		failure.Transient = mayPass(status, words)
		failure.Down = failure.Transient && mentions(words, "overloaded")
	}
	return failure
}

// longestRefusal is as much of an error's body as is read.
const longestRefusal = 64 << 10

func statusError(res *http.Response) *agent.CallError {
	body, _ := io.ReadAll(io.LimitReader(res.Body, longestRefusal))
	return withDelay(parseProblem(body, 0).callError(res.StatusCode), res.Header, body, time.Now())
}

// statusOf gives the status that goes with an error's code or type.
var statusOf = map[string]int{
	"invalid_request_error":   http.StatusBadRequest,
	"invalid_prompt":          http.StatusBadRequest,
	"data_residency_mismatch": http.StatusBadRequest,
	"authentication_error":    http.StatusUnauthorized,
	"permission_error":        http.StatusForbidden,
	"not_found_error":         http.StatusNotFound,
	"request_too_large":       http.StatusRequestEntityTooLarge,
	"rate_limit_error":        http.StatusTooManyRequests,
	"rate_limit_exceeded":     http.StatusTooManyRequests,
	"too_many_requests":       http.StatusTooManyRequests,
	"server_error":            http.StatusInternalServerError,
	"api_error":               http.StatusInternalServerError,
	// Bedrock's.
	"validationException":         http.StatusBadRequest,
	"throttlingException":         http.StatusTooManyRequests,
	"internalServerException":     http.StatusInternalServerError,
	"serviceUnavailableException": http.StatusServiceUnavailable,
}

// EndedEarly is the failure of a stream that stopped short of a whole reply.
func EndedEarly(why string) *agent.CallError {
	return &agent.CallError{Message: "the stream ended early: " + why, Transient: true, Unfinished: true}
}

// Decode reads an event. One that can't be read means a damaged stream, unless it is Gemini's error in a list.
func Decode(data []byte, into any) *agent.CallError {
	err := json.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	var list []Fields
	if json.Unmarshal(data, &list) == nil && len(list) > 0 && Present(list[0]["error"]) {
		return StreamError(data)
	}
	return EndedEarly("unreadable chunk: " + err.Error())
}

// StreamError is an error sent after a status of 200. Some servers give the
// status that they would have sent as its code.
func StreamError(event []byte) *agent.CallError {
	p := parseProblem(event, 0)
	status, _ := strconv.Atoi(p.code)
	if status < 400 || status > 599 {
		status = cmp.Or(statusOf[p.code], statusOf[p.kind])
	}
	// Each of a provider's policies has a code of its own, and a second try would be refused too.
	if status == 0 && mentions(p.code, "_policy") {
		status = http.StatusBadRequest
	}
	if status == 0 {
		p.message = "the stream ended early with an error: " + p.message
	}
	return withDelay(p.callError(status), nil, event, time.Now())
}

// NoReply is the failure of a whole answer that has a status of 200 and no message. Some servers send their errors so.
func NoReply(body []byte) *agent.CallError {
	failure := parseProblem(body, 0).callError(0)
	failure.Message = "the server answered with no reply: " + failure.Message
	return failure
}

// cleanMessage makes a failure's message one short line without the key, which
// servers quote when they refuse it. It masks before it cuts, so that half a
// key can't remain.
func cleanMessage(failure *agent.CallError, secrets redact.Mask) error {
	const longest = 600
	text := strings.Join(strings.Fields(secrets.Hide(failure.Message)), " ")
	if len(text) > longest {
		text = text[:longest] + "…"
	}
	failure.Message = strings.ToValidUTF8(text, "")
	return failure
}
