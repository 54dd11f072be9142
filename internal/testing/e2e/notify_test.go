package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

type webhook struct {
	Type   string
	Data   map[string]any
	header http.Header
	body   []byte
	taken  bool
}

// receiver takes webhooks, or while it is down, keeps their senders waiting.
type receiver struct {
	url  string
	down atomic.Bool
	mu   sync.Mutex
	got  []webhook
}

func newReceiver(t *testing.T) *receiver {
	rc := new(receiver)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		hook := webhook{header: req.Header, taken: !rc.down.Load()}
		hook.body, _ = io.ReadAll(req.Body)
		if err := json.Unmarshal(hook.body, &hook); err != nil {
			t.Error(err)
		}
		rc.mu.Lock()
		rc.got = append(rc.got, hook)
		rc.mu.Unlock()
		if !hook.taken {
			<-req.Context().Done()
		}
	}))
	t.Cleanup(server.Close)
	rc.url = server.URL
	return rc
}

func (rc *receiver) await(r *rig.Rig, kind string, taken bool) (hook webhook) {
	r.Until("a webhook "+kind, func() bool {
		rc.mu.Lock()
		defer rc.mu.Unlock()
		i := slices.IndexFunc(rc.got, func(h webhook) bool { return h.Type == kind && h.taken == taken })
		if i >= 0 {
			hook = rc.got[i]
		}
		return i >= 0
	})
	return hook
}

// verify checks every signature with the specification's own library.
func (rc *receiver) verify(t *testing.T, secret string) {
	t.Helper()
	verifier, err := webhooks.NewWebhook(strings.TrimSpace(secret))
	expect.NoError(t, err)
	rc.mu.Lock()
	defer rc.mu.Unlock()
	for _, hook := range rc.got {
		expect.NoError(t, verifier.Verify(hook.body, hook.header))
	}
}

func TestWebhooksTellOfQuestionsAndOfRootRuns(t *testing.T) {
	rc, r := newReceiver(t), parallelRig(t)
	server := r.Serve("--notify", rc.url)
	id := r.Submit(`{name: outer, steps: [{id: nest, plan: {steps: [{id: gate, ask: "Ship?", approval: true}]}}]}`)
	asked := rc.await(r, "question.opened", true).Data
	if asked["root"] != id || asked["run"] == id || asked["step"] != "gate" || asked["kind"] != "approval" || asked["text"] != "Ship?" {
		t.Errorf("question.opened has %v", asked)
	}
	r.Do(0, "pause", id)
	rc.await(r, "run.paused", true)
	r.Do(0, "resume", id)
	r.Do(0, "reject", asked["question"].(string), "--note", "not yet")
	if failed := rc.await(r, "run.failed", true).Data; failed["run"] != id || failed["name"] != "outer" || !strings.Contains(failed["error"].(string), "not yet") {
		t.Errorf("run.failed has %v", failed)
	}
	awaitMetrics(t, r, server.API(), "rostrum_webhooks_pending 0", `rostrum_webhooks_total{outcome="delivered"} 3`)
	secret, err := os.ReadFile(filepath.Join(r.Data, "notify-secret"))
	expect.NoError(t, err)
	rc.verify(t, string(secret))
	if queued := r.Events(ledger.System, ledger.NotificationQueued); len(queued) != 3 {
		t.Errorf("the child's pause and end are no news, but these were queued: %+v", queued)
	}
}

func TestWebhooksOutlastACrashAndATrim(t *testing.T) {
	rc, r := newReceiver(t), parallelRig(t)
	rc.down.Store(true)
	server := r.Serve("--notify", rc.url, "--role", "echo")
	r.Do(0, "watch", r.Submit(echoPlan))
	first := rc.await(r, "run.succeeded", false)
	server.Kill()

	server = r.Serve("--notify", rc.url, "--role", "echo")
	r.Do(0, "cancel", r.Submit(`steps: [{id: a, role: nobody}]`))
	// Enough commits that the journal is trimmed at the exit, and none waits for the receiver.
	r.Do(0, "watch", r.Submit(`steps: [{id: a, role: echo, parallel: 1, for_each: [`+strings.Repeat("0,", 70)+`0]}]`))
	server.Signal(syscall.SIGTERM).Exits(0)

	rc.down.Store(false)
	server = r.Serve("--notify", rc.url)
	awaitMetrics(t, r, server.API(), "rostrum_webhooks_pending 0", `rostrum_webhooks_total{outcome="delivered"} 3`)
	rc.mu.Lock()
	defer rc.mu.Unlock()
	if !slices.ContainsFunc(rc.got, func(h webhook) bool {
		return h.taken && h.header.Get("Webhook-Id") == first.header.Get("Webhook-Id") && string(h.body) == string(first.body)
	}) {
		t.Errorf("%s was not sent again with its id", first.body)
	}
}

func TestStandbyDeliversWhatTheOwnerCouldNot(t *testing.T) {
	rc, r := newReceiver(t), parallelRig(t)
	url := r.NATS(rig.SyncAlways).URL()
	r.Do(2, "serve", "--nats", url, "--notify", rc.url).Says("needs ROSTRUM_NOTIFY_SECRET")
	r.Env["ROSTRUM_NOTIFY_SECRET"] = "short"
	r.Do(2, "serve", "--nats", url, "--notify", rc.url).Says("ROSTRUM_NOTIFY_SECRET: a secret is")
	r.Env["ROSTRUM_NOTIFY_SECRET"] = "whsec_" + strings.Repeat("abcd", 8)
	rc.down.Store(true)
	owner, _ := ownerAndStandby(r, url, "--notify", rc.url)
	r.Submit(`steps: [{id: a, ask: "Well?"}]`)
	first := rc.await(r, "question.opened", false)
	owner.Kill()
	rc.down.Store(false)
	if again := rc.await(r, "question.opened", true); again.header.Get("Webhook-Id") != first.header.Get("Webhook-Id") || again.Data["text"] != "Well?" {
		t.Errorf("first %v, then %v with %s", first.header, again.header, again.body)
	}
	rc.verify(t, r.Env["ROSTRUM_NOTIFY_SECRET"])
}
