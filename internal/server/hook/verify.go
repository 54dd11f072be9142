// Package hook verifies the deliveries of inbound webhooks, and reads them as their senders write them.
package hook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/server/notify"
	"example.com/rostrum/plan"
)

// MaxBody is the size of the largest delivery.
const MaxBody = 25 << 20

// tolerance is how far a signed timestamp may be from now, either way.
const tolerance = 5 * time.Minute

// Verifier has one webhook's secret.
type Verifier struct {
	scheme plan.Verify
	secret string
	key    []byte
}

// Check is the verifying of one delivery. Write its body to it, and then call Verify.
type Check struct {
	verifier *Verifier
	header   http.Header
	id       string
	mac      hash.Hash // nil if the headers were proof enough
	claimed  [][]byte
}

// Begin refuses headers that no body could make right. Its errors are for the sender.
func (v *Verifier) Begin(now time.Time, header http.Header) (*Check, error) {
	c := &Check{verifier: v, header: header}
	switch v.scheme {
	case plan.VerifyGitHub:
		return c, c.beginGitHub()
	case plan.VerifyStandard:
		return c, c.beginStandard(now)
	case plan.VerifyToken:
		return c, c.checkToken()
	}
	return nil, fmt.Errorf("this build can't verify by %.40q: upgrade it", v.scheme)
}

func (c *Check) beginGitHub() error {
	digits, prefixed := strings.CutPrefix(c.header.Get("X-Hub-Signature-256"), "sha256=")
	sum, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(sum) != sha256.Size {
		return errors.New("send X-Hub-Signature-256, as sha256= and the body's HMAC in hex; GitHub does once the webhook has a secret")
	}
	c.id, c.mac, c.claimed = c.header.Get("X-GitHub-Delivery"), hmac.New(sha256.New, c.verifier.key), [][]byte{sum}
	return nil
}

func (c *Check) beginStandard(now time.Time) error {
	prefix := "Webhook-"
	if c.header.Get(prefix+"Signature") == "" {
		prefix = "Svix-"
	}
	for _, line := range c.header.Values(prefix + "Signature") {
		for signature := range strings.FieldsSeq(line) {
			// A proxy that joins two lines leaves a comma between them.
			encoded, known := strings.CutPrefix(strings.TrimSuffix(signature, ","), "v1,")
			if sum, err := base64.StdEncoding.DecodeString(encoded); known && err == nil && len(sum) == sha256.Size {
				c.claimed = append(c.claimed, sum)
			}
		}
	}
	c.id = c.header.Get(prefix + "Id")
	timestamp := c.header.Get(prefix + "Timestamp")
	seconds, err := strconv.ParseInt(timestamp, 10, 64)
	if c.id == "" || err != nil || c.claimed == nil {
		return errors.New("send webhook-id, webhook-timestamp in seconds, and webhook-signature with a v1 signature, as Standard Webhooks says")
	}
	if seconds < now.Add(-tolerance).Unix() || seconds > now.Add(tolerance).Unix() {
		return fmt.Errorf("the timestamp is more than %.0f minutes from the server's clock: sign each try afresh, and check both clocks", tolerance.Minutes())
	}
	c.mac = notify.NewSignature(c.verifier.key, c.id, timestamp)
	return nil
}

func (c *Check) checkToken() error {
	scheme, given, _ := strings.Cut(c.header.Get("Authorization"), " ")
	// Digests are compared, so that the time taken doesn't show the secret's length either.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(given))), sha256.Sum256(c.verifier.key)
	if !hmac.Equal(got[:], want[:]) || !strings.EqualFold(scheme, "Bearer") {
		return errors.New("the secret is missing or wrong: send `Authorization: Bearer SECRET` with the webhook's secret")
	}
	c.id = c.header.Get("Idempotency-Key")
	return nil
}

// Write takes the next piece of the body. It never fails.
func (c *Check) Write(p []byte) (int, error) {
	if c.mac == nil {
		return len(p), nil
	}
	return c.mac.Write(p)
}

// Verify refuses a delivery that the holder of the secret didn't sign.
func (c *Check) Verify() error {
	if c.mac == nil {
		return nil
	}
	sum := c.mac.Sum(nil)
	if !slices.ContainsFunc(c.claimed, func(claimed []byte) bool { return hmac.Equal(claimed, sum) }) {
		return errors.New("the signature is wrong: check that the sender has the webhook's secret, and that nothing on the way changes the body")
	}
	return nil
}
