package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"regexp"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// plainID is fit for a ledger and a terminal. Any other id is known by its digest.
var plainID = regexp.MustCompile(`^[ -~]{0,200}$`)

// Delivery describes one that has passed Verify. It reads nothing of the body yet.
func (c *Check) Delivery(body []byte) core.Delivery {
	mask := redact.New(redact.SecretsIn("SECRET", c.verifier.secret))
	d := core.Delivery{ID: c.id}
	if !plainID.MatchString(d.ID) || mask.Hide(d.ID) != d.ID {
		d.ID = "sha256:" + ledger.Digest([]byte(d.ID))
	}
	if c.verifier.scheme == plan.VerifyGitHub {
		d.Body = ledger.Digest(body)
	}
	d.Read = func() (plan.Event, bool, error) {
		if encoding := c.header.Get("Content-Encoding"); encoding != "" && !strings.EqualFold(encoding, "identity") {
			return plan.Event{}, false, fmt.Errorf("its Content-Encoding is %.40q: send it uncompressed", encoding)
		}
		if bytes.IndexByte(body, 0) >= 0 {
			return plan.Event{}, false, errors.New("its body is binary, or UTF-16: send UTF-8")
		}
		event := plan.Event{Body: mask.HideJSON(c.readBody(body)), Headers: c.readHeaders(mask)}
		return event, c.isPing(event.Body), nil
	}
	return d
}

// readBody gives JSON as it is, a form as an object, nothing as null and the rest as text. It believes
// the content type last, since that is not signed, and curl calls whatever it sends a form.
func (c *Check) readBody(body []byte) json.RawMessage {
	if form, ok := bytes.CutPrefix(body, []byte("payload=")); ok && c.verifier.scheme == plan.VerifyGitHub {
		encoded, _, _ := bytes.Cut(form, []byte("&"))
		if payload, err := url.QueryUnescape(string(encoded)); err == nil {
			body = []byte(payload)
		}
	}
	body = bytes.ToValidUTF8(bytes.TrimPrefix(body, []byte("\ufeff")), []byte("\ufffd"))
	switch {
	case len(body) == 0:
		return jsonv.Null
	case json.Valid(body):
		return body
	}
	text := string(body)
	if kind, _, _ := mime.ParseMediaType(c.header.Get("Content-Type")); kind == "application/x-www-form-urlencoded" && strings.Contains(text, "=") {
		if form, err := url.ParseQuery(text); err == nil {
			return formObject(form)
		}
	}
	return jsonv.Must(text)
}

// formObject has a list for a field that is given more than once.
func formObject(form url.Values) json.RawMessage {
	fields := make(map[string]any, len(form))
	for name, values := range form {
		if fields[name] = values; len(values) == 1 {
			fields[name] = values[0]
		}
	}
	return jsonv.Must(fields)
}

// isPing looks at the body too. The header is not signed, so a ping could be sent again as another event.
func (c *Check) isPing(body json.RawMessage) bool {
	if c.verifier.scheme != plan.VerifyGitHub {
		return false
	}
	var ping struct {
		Zen    string `json:"zen"`
		HookID int64  `json:"hook_id"`
	}
	return c.header.Get("X-GitHub-Event") == "ping" ||
		bytes.Contains(body, []byte(`"zen"`)) && json.Unmarshal(body, &ping) == nil && ping.Zen != "" && ping.HookID != 0
}

func (c *Check) readHeaders(mask redact.Mask) map[string]string {
	headers := make(map[string]string, len(c.header))
	for name, values := range c.header {
		name, value := strings.ToLower(name), strings.ToValidUTF8(strings.Join(values, ", "), "\ufffd")
		if plan.ShowsHeader(name) && mask.Hide(value) == value {
			headers[name] = value
		}
	}
	return headers
}
