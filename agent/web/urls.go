package web

import (
	"errors"
	"fmt"
	"net/http"

	"example.com/rostrum/internal/attempt/egress"
)

// urlChecker sends only the URLs that a model may ask for, redirects included.
type urlChecker struct{ gate *egress.Allowlist }

func (c urlChecker) RoundTrip(req *http.Request) (*http.Response, error) {
	var err error
	switch u := req.URL; {
	case u.Scheme != "http" && u.Scheme != "https", u.Hostname() == "":
		err = errors.New("a URL must start with http://HOST or https://HOST")
	case u.User != nil:
		err = errors.New("a URL can't hold a user or a password")
	case len(u.String()) > urlBytes:
		err = fmt.Errorf("a URL can be %d bytes at most", urlBytes)
	default:
		var response *http.Response
		if response, err = c.gate.RoundTrip(req); err == nil {
			return response, nil
		}
	}
	if req.Response != nil {
		err = fmt.Errorf("the redirect to %.200s was not followed: %w", req.URL.Redacted(), err)
	}
	return nil, err
}
