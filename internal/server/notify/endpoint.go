// Package notify delivers notifications as webhooks, signed as the Standard
// Webhooks specification says.
package notify

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/base/tlsconfig"
)

const (
	secretPrefix = "whsec_"
	shortestKey  = 24
	timeout      = 15 * time.Second
)

// NewSecret returns a random secret, in the form that receivers' libraries take.
func NewSecret() string {
	key := make([]byte, 32)
	_, _ = rand.Read(key)
	return secretPrefix + base64.StdEncoding.EncodeToString(key)
}

// ErrPlainSecret says that a secret neither has the prefix nor is base64.
var ErrPlainSecret = errors.New("is not base64")

// Key decodes a secret, with or without its prefix and its padding.
func Key(secret string) ([]byte, error) {
	encoded, prefixed := strings.CutPrefix(secret, secretPrefix)
	switch key, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "=")); {
	case err == nil && len(key) > 0:
		return key, nil
	case prefixed:
		return nil, errors.New("is not base64 after its " + secretPrefix)
	}
	return nil, ErrPlainSecret
}

// NewSignature returns a hash whose sum is a message's signature, once its body has been written.
func NewSignature(key []byte, id, timestamp string) hash.Hash {
	mac := hmac.New(sha256.New, key)
	_, _ = io.WriteString(mac, id+"."+timestamp+".")
	return mac
}

// Endpoint is a receiver of webhooks. Its URL may be a secret too, and is in no error.
type Endpoint struct {
	url    string
	key    []byte
	client *http.Client
}

// NewEndpoint checks a receiver's URL. The endpoint needs a secret before it is used.
func NewEndpoint(address string, allowCleartext bool) (*Endpoint, error) {
	u, err := url.Parse(address)
	switch {
	case err != nil, u.Hostname() == "", u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("it takes an http or https URL")
	case u.Scheme == "http" && tlsconfig.NeedsTLS(u.Hostname(), allowCleartext):
		return nil, fmt.Errorf("questions would go to %s in clear text: use https, %s", u.Hostname(), tlsconfig.CleartextHint)
	}
	return &Endpoint{url: address, client: &http.Client{
		Timeout: timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// SetSecret sets what the endpoint's webhooks are signed with.
func (e *Endpoint) SetSecret(secret string) error {
	key, err := Key(strings.TrimSpace(secret))
	if err != nil || len(key) < shortestKey {
		return fmt.Errorf("a secret is %s and at least %d bytes in base64: make one with `echo %[1]s$(openssl rand -base64 32)`", secretPrefix, shortestKey)
	}
	e.key = key
	return nil
}

// HasSecret reports whether SetSecret has succeeded.
func (e *Endpoint) HasSecret() bool { return e.key != nil }

var errGone = errors.New("the receiver answered 410")

// post makes one try. after is how long the receiver asked to be left alone.
func (e *Endpoint) post(ctx context.Context, id string, body []byte) (after time.Duration, err error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	now := strconv.FormatInt(time.Now().Unix(), 10)
	mac := NewSignature(e.key, id, now)
	_, _ = mac.Write(body)
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("User-Agent", "rostrum")
	req.Header.Set("Webhook-Id", id)
	req.Header.Set("Webhook-Timestamp", now)
	req.Header.Set("Webhook-Signature", "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)))
	resp, err := e.client.Do(req)
	if err != nil {
		return 0, errors.Unwrap(err)
	}
	defer resp.Body.Close()
	_, _ = io.CopyN(io.Discard, resp.Body, 4<<10)
	switch {
	case resp.StatusCode/100 == 2:
		return 0, nil
	case resp.StatusCode == http.StatusGone:
		return 0, errGone
	}
	seconds, _ := strconv.ParseUint(resp.Header.Get("Retry-After"), 10, 16)
	return time.Duration(seconds) * time.Second, fmt.Errorf("the receiver answered %d", resp.StatusCode)
}
