package api_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const hookVariable, hookSecret = "ROSTRUM_HOOK_TEST", "a-made-up-secret-0123"

// Parallel tests can't set a variable for themselves.
var _ = os.Setenv(hookVariable, hookSecret)

// hooked is a plan whose runs need no executor, and last until they are cancelled.
func hooked(name, verify, when string) string {
	return fmt.Sprintf(`{"plan": {"name": %q, "inputs": {"text": {"type": "string"}}, "steps": [{"id": "a", "ask": "Well?"}],
		"on": {"webhook": {"verify": %q, "secret_env": %q, "if": "${{ %s }}", "inputs": {"text": "${{ event.body.text }}"}}}}}`,
		name, verify, hookVariable, when)
}

func hubSignature(body string) string {
	mac := hmac.New(sha256.New, []byte(hookSecret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func fromGitHub(id, signed string) func(*http.Request) {
	return func(r *http.Request) {
		r.Header.Del("Authorization")
		r.Header.Set("X-Hub-Signature-256", hubSignature(signed))
		r.Header.Set("X-GitHub-Delivery", id)
	}
}

// deliver sends a text to a plan as GitHub would, and returns the run in the answer.
func (s *server) deliver(status int, plan, id, text string) string {
	s.t.Helper()
	body := fmt.Sprintf(`{"text": %q}`, text)
	return decode[struct{ Run string }](s.t, s.call(status, "POST /hooks/"+plan, body, fromGitHub(id, body))).Run
}

func (s *server) runCount() int { return len(decode[[]runs.Run](s.t, s.call(200, "GET /v1/runs", ""))) }

func TestAnswersToDeliveries(t *testing.T) {
	for name, start := range map[string]func(*testing.T) *server{"owner": start, "standby": startStandby} {
		t.Run(name, func(t *testing.T) {
			s := start(t)
			send := func(status int, body string, edits ...func(*http.Request)) string {
				t.Helper()
				return s.call(status, "POST /hooks/job", body, append([]func(*http.Request){fromGitHub(body, body)}, edits...)...).Body.String()
			}
			unknown := send(404, `{"text": "a"}`)
			s.call(200, "POST /v1/plans", hooked("job", "github", "event.body.text != 'skip'"))
			s.call(405, "GET /hooks/job", "")
			send(401, `{"text": "a"}`, fromGitHub("1", "other bytes"), as(token))
			send(204, `{"text": "skip"}`)
			send(204, `{"zen": "Be plain."}`, header("X-GitHub-Event", "ping"))
			expect.Has(t, send(422, `{"text": ["private"]}`), "text")
			send(422, `private`)
			send(413, strings.Repeat(" ", 25<<20+1), func(r *http.Request) { r.ContentLength = -1 })
			expect.Equal(t, s.runCount(), 0)

			send(202, `{"text": "a"}`, header("Origin", "https://example.com"), header("Sec-Fetch-Site", "cross-site"), header("Expect", "100-continue"))
			send(202, "payload="+url.QueryEscape(`{"text": "b"}`), func(r *http.Request) { r.ContentLength = -1 })
			large := `{"text": "c"}` + strings.Repeat(" ", 25<<20-13)
			s.call(202, "POST /hooks/job", large, fromGitHub("large", large))
			shown := s.call(200, "GET /v1/plans/job", "").Body.String()
			expect.Has(t, shown, `"started"`, `"skipped"`, `"refused"`)
			if all := shown + s.call(200, "GET /v1/runs/@system/ledger", "").Body.String(); strings.Contains(all, "private") || strings.Contains(all, hookSecret) {
				t.Errorf("a body's text or the secret was kept: %s", all)
			}

			s.call(200, "POST /v1/plans/job/disable", "")
			expect.Equal(t, send(404, `{"text": "a"}`), unknown)
			s.call(200, "POST /v1/plans/job/enable", "")
			send(200, `{"text": "a"}`)

			s.call(200, "POST /v1/plans", hooked("job", "token", "!('authorization' in event.headers)"))
			send(401, `{"text": "d"}`)
			send(401, `{"text": "d"}`, as(token))
			for _, status := range []int{202, 200} {
				send(202, `{"text": "d"}`, as(hookSecret))
				send(status, `{"text": "d"}`, as(hookSecret), header("Idempotency-Key", "k"))
			}
			s.call(200, "POST /v1/plans/job/remove", "")
			send(404, `{"text": "d"}`, as(hookSecret))
			expect.Equal(t, s.runCount(), 6)
		})
	}
}

func TestLargestDeliveryGivesItsRunOnlyWhatIsRead(t *testing.T) {
	s := start(t)
	s.call(200, "POST /v1/plans", hooked("job", "github", "has(event.body.action) && event.body.action == 'opened'"))
	// It has more values than could be decoded at once.
	const head, tail = `{"action": "opened", "commits": [`, `0], "text": "small"}`
	body := head + strings.Repeat("0,", (25<<20-len(head+tail))/2) + tail
	run := decode[struct{ Run string }](t, s.call(202, "POST /hooks/job", body, fromGitHub("1", body))).Run
	lines := s.call(200, "GET /v1/runs/"+run+"/ledger", "").Body.String()
	expect.Has(t, lines, `{"text":"small"}`)
	if len(lines) > 8<<10 {
		t.Errorf("its ledger has %d bytes", len(lines))
	}
}

func TestARepeatIsKnownUntilItsRunIsPruned(t *testing.T) {
	s := start(t)
	s.call(200, "POST /v1/plans", hooked("job", "github", "true"))
	s.call(200, "POST /v1/plans", hooked("other", "github", "true"))
	trigger := ledger.Trigger{Plan: "job", Delivery: "1"}
	for _, key := range []string{"1", "job/1", `job\u0000id\u00001`, trigger.DeliveryKey()} {
		s.call(201, "POST /v1/plans/job/start", `{"inputs": {"text": "a"}, "key": "`+key+`"}`)
	}
	run := s.deliver(202, "job", "1", "a")
	s.deliver(202, "other", "1", "a")
	repeats := func() {
		t.Helper()
		for _, again := range [][2]string{{"1", "a"}, {"2", "a"}, {"", "a"}, {"1", "changed"}} {
			expect.Equal(t, s.deliver(200, "job", again[0], again[1]), run)
		}
	}
	restart := func() {
		s.Close()
		n, err := node.Own(t.Context(), home.Folder(s.dir), node.Config{Token: token, Log: quiet})
		expect.NoError(t, err)
		t.Cleanup(n.Close)
		s.Node, s.handler = n, remote(n.Owner.API)
	}
	repeats()
	second := s.deliver(202, "job", "2", "b") // the replay didn't use its id up
	expect.Equal(t, s.deliver(200, "job", "1", "b"), second)
	restart()
	repeats()
	s.call(200, "POST /v1/plans", hooked("job", "github", "false"))
	repeats()
	s.call(200, "POST /v1/runs/"+run+"/cancel", "")
	restart() // which archives it
	repeats()

	s.call(200, "POST /v1/plans", hooked("job", "github", "true"))
	retry := decode[runs.Run](t, s.call(201, "POST /v1/runs/"+run+"/retry", ""))
	repeats()
	s.call(200, "POST /v1/runs/"+retry.ID+"/cancel", "")
	_, err := s.Client.Prune(t.Context(), client.PruneOptions{Runs: []string{run}})
	expect.NoError(t, err)
	run = s.deliver(202, "job", "1", "a")
	s.call(200, "POST /v1/runs/"+run+"/cancel", "")
	restart()
	repeats()
}

func TestRepeatsThatRaceStartOneRun(t *testing.T) {
	s := start(t)
	s.call(200, "POST /v1/plans", hooked("job", "github", "true"))
	answers := make([]string, 32)
	var sending sync.WaitGroup
	for i := range answers {
		// Half share only a body, and the others only an id.
		id, body := fmt.Sprint(i), `{"text": "same"}`
		if i%2 == 1 {
			id, body = "same", fmt.Sprintf(`{"text": "%d"}`, i)
		}
		sending.Go(func() {
			r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, s.Owner.API+"/hooks/job", strings.NewReader(body))
			fromGitHub(id, body)(r)
			if resp, err := http.DefaultClient.Do(r); err == nil {
				defer resp.Body.Close()
				answer, _ := io.ReadAll(resp.Body)
				answers[i] = string(answer)
			}
		})
	}
	sending.Wait()
	for i, answer := range answers {
		expect.Has(t, answer, `"run"`, answers[i%2])
	}
	expect.Equal(t, s.runCount(), 2)
	expect.Has(t, s.call(200, "GET /metrics", "").Body.String(), `rostrum_deliveries_total{outcome="started"} 2`, `rostrum_deliveries_total{outcome="repeated"} 30`)
}

func TestBadDeliveriesAreRefusedUnreadAndCommitNothing(t *testing.T) {
	s := start(t)
	s.call(200, "POST /v1/plans", hooked("job", "github", "true"))
	commits := func() string {
		_, rest, _ := strings.Cut(s.call(200, "GET /metrics", "").Body.String(), "rostrum_commit_duration_seconds_count ")
		return strings.Fields(rest)[0]
	}
	before := commits()
	const post = "POST /hooks/%s HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\nX-Hub-Signature-256: %s\r\n\r\n"
	s.wantResponse(s.raw(fmt.Sprintf(post, "absent", 100, hubSignature(""))), 404, "plan list")
	s.wantResponse(s.raw(fmt.Sprintf(post, "job", 100, "sha256=short")), 401, "X-Hub-Signature-256")
	s.wantResponse(s.raw(fmt.Sprintf(post, "job", 25<<20+1, hubSignature(""))), 413, "25 MiB")
	s.wantResponse(s.raw(fmt.Sprintf(post, "job", 2, hubSignature(""))+"{}"), 401, "signature is wrong")
	// This sender reads nothing until it has sent all.
	s.wantResponse(s.raw(fmt.Sprintf(post, "job", 26<<20, hubSignature(""))+strings.Repeat(" ", 26<<20)), 413, "25 MiB")
	expect.Equal(t, commits(), before)
}

func TestStalledDeliveriesHoldUpNothingElse(t *testing.T) {
	s := start(t)
	s.call(200, "POST /v1/plans", hooked("job", "github", "true"))
	head := "POST /hooks/job HTTP/1.1\r\nHost: x\r\nContent-Length: 20000000\r\nExpect: 100-continue\r\nX-Hub-Signature-256: " + hubSignature("") + "\r\n\r\n"
	first := s.raw(head)
	s.wantResponse(first, 100, "")
	for range 520 {
		s.wantResponse(s.raw(head), 100, "")
	}
	s.wantResponse(first, 503, "send it again")
	s.deliver(202, "job", "1", strings.Repeat("x", 1<<20))
	s.call(201, "POST /v1/runs", asking+strings.Repeat(" ", 2<<20))
}

func TestAVariableThatHasBecomeEmptyAcceptsNothing(t *testing.T) {
	s := startOn(t, nil)
	const name = "ROSTRUM_HOOK_EMPTIED"
	plan := strings.Replace(hooked("job", "token", "true"), hookVariable, name, 1)
	s.call(400, "POST /v1/plans", plan)
	t.Setenv(name, hookSecret)
	s.call(200, "POST /v1/plans", plan)
	t.Setenv(name, "")
	for _, given := range []string{"", hookSecret} {
		s.call(401, "POST /hooks/job", `{"text": "a"}`, as(given))
	}
}
