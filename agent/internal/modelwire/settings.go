package modelwire

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"example.com/rostrum/internal/base/redact"
)

// Settings are what every provider's Config has.
type Settings struct {
	BaseURL, Model, Key string
	MaxTokens           int
	Reasoning           string
	Temperature         *float64
	Headers             map[string]string
	Body                map[string]any
	IdleTimeout         time.Duration
}

// Address is a base URL in the parts that an SDK needs, as the SDKs drop its query.
type Address struct {
	// Host is in lower case, and has no port. Query is empty, or starts with its question mark.
	Base, Host, Query string
}

// NewEndpoint checks s, and returns an endpoint for the provider to complete.
// effort is the field that takes Reasoning, with dots between its levels.
func NewEndpoint(s Settings, effort string) (*Endpoint, Address, error) {
	u, err := url.Parse(s.BaseURL)
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		// The URL isn't quoted, as it may hold a password.
		err = errors.New("the base URL must look like http://127.0.0.1:8080/v1 or https://HOST/v1")
	case strings.Contains(u.RawQuery, " "):
		err = errors.New("the base URL has a space in its query: write it as %20")
	case s.Model == "":
		err = errors.New("the model has no name")
	case strings.ContainsFunc(s.Key, func(r rune) bool { return r < ' ' || r == 0x7f }):
		err = errors.New("the key contains a line break or another control character")
	case s.MaxTokens < 0:
		err = errors.New("the limit on a reply's tokens is negative")
	case s.IdleTimeout < 0:
		err = errors.New("the idle timeout is negative")
	}
	fields, invalid := s.fields(effort)
	if err := cmp.Or(err, checkHeaders(s.Headers), invalid); err != nil {
		return nil, Address{}, err
	}
	e := &Endpoint{Model: s.Model, MaxTokens: s.MaxTokens, Secrets: s.secrets(u), Fields: fields, IdleTimeout: s.IdleTimeout, headers: s.Headers}
	at := Address{Host: strings.ToLower(u.Hostname())}
	if u.RawQuery != "" {
		at.Query = "?" + u.RawQuery
	}
	u.RawQuery, u.ForceQuery, u.Fragment = "", false, ""
	at.Base = u.String()
	return e, at, nil
}

// framing has the headers that describe the message or the connection.
var framing = []string{"Accept-Encoding", "Connection", "Content-Encoding", "Content-Length", "Content-Type", "Host", "Transfer-Encoding", "Upgrade"}

// checkHeaders quotes no value, nor a malformed name, which may be a whole line with its key.
func checkHeaders(headers map[string]string) error {
	seen := map[string]bool{}
	for _, written := range slices.Sorted(maps.Keys(headers)) {
		name := http.CanonicalHeaderKey(written)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			return errors.New("a header's name must be one word, such as X-Team, with no colon")
		case !httpguts.ValidHeaderFieldValue(headers[written]):
			return fmt.Errorf("the header %s contains a line break or another control character", name)
		case slices.Contains(framing, name):
			return fmt.Errorf("the header %s is set by Rostrum: remove it from headers", name)
		case seen[name]:
			return fmt.Errorf("the header %s is given twice: case makes no difference to its name", name)
		}
		seen[name] = true
	}
	return nil
}

// public matches the headers and parameters whose values an error is no use without.
var public = regexp.MustCompile(`(?i)[-_](version|beta)$`)

// secrets takes any header or parameter for a credential, since gateways name theirs
// as they please. It leaves out values so short that they would be found in ordinary words.
func (s Settings) secrets(u *url.URL) redact.Mask {
	const shortestKey, shortestValue = 4, 8
	var found []string
	add := func(value string, shortest int) {
		if len(value) >= shortest {
			found = append(found, value)
		}
	}
	add(s.Key, shortestKey)
	for name, value := range s.Headers {
		if !public.MatchString(name) {
			// A server quotes a token without its scheme, such as Bearer.
			value = strings.TrimSpace(value)
			add(value[strings.LastIndex(value, " ")+1:], shortestValue)
		}
	}
	for pair := range strings.SplitSeq(u.RawQuery, "&") {
		if name, value, _ := strings.Cut(pair, "="); !public.MatchString(name) {
			plain, _ := url.QueryUnescape(value)
			add(value, shortestValue)
			add(plain, shortestValue)
		}
	}
	// The error of a failed connection quotes the URL, where even a short value is known by its place.
	if u.RawQuery != "" {
		add("?"+u.RawQuery, shortestKey)
	}
	return redact.New(found)
}

// Client makes the calls. It stops at a redirect to another server: net/http
// knows few headers to be credentials, and would take the others along.
var Client = &http.Client{CheckRedirect: func(req *http.Request, via []*http.Request) error {
	if first := via[0].URL; req.URL.Host != first.Host || req.URL.Scheme != first.Scheme || len(via) >= 10 {
		return http.ErrUseLastResponse
	}
	return nil
}}
