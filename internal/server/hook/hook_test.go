package hook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/testing/expect"
)

const (
	variable = "ROSTRUM_HOOK_TEST"
	secret   = "a-made-up-secret-0123"
)

var now = time.Unix(1_800_000_000, 0)

func mac(key, text string) []byte {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(text))
	return h.Sum(nil)
}

// receive takes headers as pairs of a name and a value.
func receive(t *testing.T, verify, value, body string, headers ...string) (core.Delivery, error) {
	t.Helper()
	t.Setenv(variable, value)
	v, err := NewVerifier(verify, variable)
	expect.NoError(t, err)
	header := http.Header{}
	for pair := range slices.Chunk(headers, 2) {
		header.Add(pair[0], pair[1])
	}
	c, err := v.Begin(now, header)
	if err != nil {
		return core.Delivery{}, fmt.Errorf("before the body: %w", err)
	}
	_, _ = c.Write([]byte(body))
	return c.Delivery([]byte(body)), c.Verify()
}

func wantFault(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret)) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestGitHubSignatures(t *testing.T) {
	good := hex.EncodeToString(mac(secret, "{}"))
	for signature, want := range map[string]string{
		"sha256=" + good:                                   "",
		"sha256=" + strings.ToUpper(good):                  "",
		"sha256=" + hex.EncodeToString(mac(secret, "{} ")): "signature is wrong",
		"sha256=" + hex.EncodeToString(mac("", "{}")):      "signature is wrong",
		"": "before the body", "sha256=": "before the body", good: "before the body", "sha1=" + good: "before the body",
		"sha256=" + good[:62]: "before the body", "sha256=" + good + "00": "before the body",
	} {
		_, err := receive(t, "github", secret+"\r\n", "{}", "X-Hub-Signature-256", signature)
		wantFault(t, signature, err, want)
	}
}

func TestStandardSignatures(t *testing.T) {
	const key = "twenty-five bytes of key!"
	encoded := base64.StdEncoding.EncodeToString([]byte(key))
	sign := func(key, id string, at int64) string {
		return "v1," + base64.StdEncoding.EncodeToString(mac(key, fmt.Sprintf("%s.%d.{}", id, at)))
	}
	send := func(value, prefix string, at int64, signature string) error {
		d, err := receive(t, "standard", value, "{}", prefix+"-id", "m1", prefix+"-timestamp", fmt.Sprint(at), prefix+"-signature", signature)
		if err == nil && (d.ID != "m1" || d.Body != "") {
			t.Errorf("got %+v", d)
		}
		return err
	}
	at, whsec := now.Unix(), "whsec_"+encoded
	good, old := sign(key, "m1", at), sign("an earlier key", "m1", at)
	for _, value := range []string{whsec, whsec + "\n", encoded, "v1," + whsec, strings.TrimRight(whsec, "=")} {
		wantFault(t, value, send(value, "webhook", at, good), "")
	}
	wantFault(t, "a plain secret", send(secret, "webhook", at, sign(secret, "m1", at)), "")
	wantFault(t, "svix", send(whsec, "svix", at, good), "")
	for signature, want := range map[string]string{
		old + " " + good: "", good + " " + old: "", "v1a,AAAA v1,! " + good: "", good + ", " + old: "",
		old: "is wrong", sign(key, "m2", at): "is wrong", sign(key, "m1", at+1): "is wrong", sign(whsec, "m1", at): "is wrong",
		"": "before the body", "v1,": "before the body", "v2" + good[2:]: "before the body",
	} {
		wantFault(t, signature, send(whsec, "webhook", at, signature), want)
	}
	for at, want := range map[int64]string{at - 300: "", at + 300: "", at - 301: "clock", at + 301: "clock", at * 1000: "clock", 1<<63 - 1: "clock", -1 << 63: "clock"} {
		wantFault(t, fmt.Sprint(at), send(whsec, "webhook", at, sign(key, "m1", at)), want)
	}
}

func TestTokens(t *testing.T) {
	for given, want := range map[string]string{
		"Bearer " + secret: "", "bearer  " + secret: "",
		"": "before", "Bearer": "before", secret: "before", "Basic " + secret: "before",
		"Bearer " + secret[1:]: "before", "Bearer " + secret + "x": "before",
	} {
		_, err := receive(t, "token", secret+"\n", "", "Authorization", given)
		wantFault(t, given, err, want)
	}
}

func TestVariablesThatAreNoSecret(t *testing.T) {
	for _, name := range []string{"PATH", "HOME", "PWD", "https_proxy", "ROSTRUM_TOKEN", "ROSTRUM_DATA", "ROSTRUM_NOTIFY_SECRET", "NATS_PASSWORD", "OPENAI_API_KEY"} {
		t.Setenv(name, secret)
		wantFault(t, name, CheckSecret("token", name), "another use")
	}
	for value, want := range map[string]string{"": "is empty", "\r\n": "is empty", "whsec_": "not base64", "whsec_" + secret: "not base64"} {
		t.Setenv("HOOK_SECRET", value)
		wantFault(t, value, CheckSecret("standard", "HOOK_SECRET"), want)
	}
}

func TestBodiesAreReadAsTheyAreSent(t *testing.T) {
	const form, issue = "application/x-www-form-urlencoded", `{"n":12345678901234567890,"t":"a+b & é=%"}`
	for _, c := range []struct{ verify, kind, body, want string }{
		{"github", "application/json", issue, issue},
		{"github", form, "payload=" + url.QueryEscape(issue), issue},
		{"github", form, issue, issue},
		{"token", "text/plain", "\ufeff" + issue, issue},
		{"token", "", "", "null"},
		{"token", "application/json", `{"cut":`, `"{\"cut\":"`},
		{"token", "text/plain", "a=1", `"a=1"`},
		{"token", form, "hello there", `"hello there"`},
		{"token", form + "; charset=utf-8", "a=1+2&b=x&b=y", `{"a":"1 2","b":["x","y"]}`},
		{"token", "application/json", "[\"caf\xe9\"]", "[\"caf\ufffd\"]"},
		{"token", "application/json", `{"token":"` + secret + `"}`, `{"token":"[secret]"}`},
	} {
		d, err := receive(t, c.verify, secret, c.body, "Content-Type", c.kind,
			"Authorization", "Bearer "+secret, "X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac(secret, c.body)))
		expect.NoError(t, err)
		if event, ping, _ := d.Read(); string(event.Body) != c.want || ping {
			t.Errorf("%+v: got %s, ping %v", c, event.Body, ping)
		}
	}
}

func TestABodyThatIsNotTextIsRefused(t *testing.T) {
	for _, c := range []struct{ encoding, body, want string }{{"gzip", "\x1f\x8b", "uncompressed"}, {"", "\xff\xfe{\x00}\x00", "UTF-8"}} {
		d, err := receive(t, "token", secret, c.body, "Content-Encoding", c.encoding, "Authorization", "Bearer "+secret)
		expect.NoError(t, err)
		_, _, err = d.Read()
		expect.Error(t, err, c.want)
	}
}

func TestAPingIsKnownUnderAnyName(t *testing.T) {
	for _, c := range []struct {
		event, body string
		want        bool
	}{
		{"ping", `{}`, true}, {"issues", `{"zen": "Be plain.", "hook_id": 1}`, true},
		{"issues", `{"issue": {"zen": "No", "hook_id": 1}}`, false}, {"meta", `{"action": "zen", "hook_id": 1}`, false},
	} {
		d, err := receive(t, "github", secret, c.body, "X-GitHub-Event", c.event, "X-Hub-Signature-256", "sha256="+hex.EncodeToString(mac(secret, c.body)))
		expect.NoError(t, err)
		if _, ping, _ := d.Read(); ping != c.want {
			t.Errorf("%+v: got %v", c, ping)
		}
	}
}

func TestHeadersHaveNoCredentials(t *testing.T) {
	headers := []string{"Authorization", "Bearer " + secret, "X-Echo", "it is " + secret}
	kept := []string{"content-type", "idempotency-key", "user-agent", "webhook-id", "x-author", "x-event-key", "x-github-delivery", "x-github-event"}
	for _, name := range append(kept, "Cookie", "Proxy-Authorization", "X-Hub-Signature", "X-Hub-Signature-256", "Webhook-Signature", "X-Gitlab-Token",
		"X-Api-Key", "Apikey", "X-Auth", "X-Hook-Secret", "Cf-Access-Jwt-Assertion", "X-Amzn-Oidc-Data", "X-Forwarded-Client-Cert", "X-Original-Uri") {
		headers = append(headers, name, "x")
	}
	d, err := receive(t, "token", secret, "", append(headers, "X-Author", "\xff")...)
	expect.NoError(t, err)
	event, _, _ := d.Read()
	expect.Equal(t, slices.Sorted(maps.Keys(event.Headers)), kept)
	expect.Equal(t, event.Headers["x-author"], "x, \ufffd")
}

func TestAnIDThatIsUnfitToKeepIsKnownByItsDigest(t *testing.T) {
	seen := map[string]bool{}
	for _, id := range []string{strings.Repeat("x", 5000), strings.Repeat("x", 5001), "a\xff", "a\xfe", secret} {
		d, err := receive(t, "token", secret, "", "Authorization", "Bearer "+secret, "Idempotency-Key", id)
		if err != nil || !strings.HasPrefix(d.ID, "sha256:") || seen[d.ID] {
			t.Errorf("%.20q: got %q, %v", id, d.ID, err)
		}
		seen[d.ID] = true
	}
}
