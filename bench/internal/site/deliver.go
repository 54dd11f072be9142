package site

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
)

// hookSecretEnv is set for every orchestrator, to the site's hookSecret.
const hookSecretEnv = "ROSTRUM_HOOK_BENCH"

// OnDelivery is the `on` of a plan that takes deliveries which Sign has signed.
func OnDelivery() map[string]any {
	return map[string]any{"webhook": map[string]any{"verify": "github", "secret_env": hookSecretEnv}}
}

// Sign returns the signature that GitHub would give a body.
func (s *Site) Sign(body []byte) string {
	mac := hmac.New(sha256.New, []byte(s.hookSecret))
	mac.Write(body)
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

// Deliver sends a body to a stored plan's webhook, and returns the status of the answer.
func (s *Site) Deliver(ctx context.Context, plan string, body []byte, signature string) (int, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.url+"/hooks/"+plan, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	req.Header.Set("X-Hub-Signature-256", signature)
	resp, err := s.http.Do(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	_, err = io.Copy(io.Discard, resp.Body)
	return resp.StatusCode, err
}
