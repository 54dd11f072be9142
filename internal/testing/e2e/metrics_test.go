package e2e

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/runs"
)

// awaitMetrics waits until a scrape, which must parse, has all of lines, and returns it.
func awaitMetrics(t *testing.T, r *rig.Rig, base string, lines ...string) (text string) {
	t.Helper()
	defer func() {
		if t.Failed() {
			t.Logf("the last scrape of %s:\n%s", base, text)
		}
	}()
	r.Until("metrics "+strings.Join(lines, ", "), func() bool {
		status, body := fetch(t, base+"/metrics")
		text = body
		parser := expfmt.NewTextParser(model.LegacyValidation)
		if _, err := parser.TextToMetricFamilies(strings.NewReader(text)); err != nil || status != http.StatusOK {
			t.Fatalf("the scrape got %d: %v", status, err)
		}
		return !slices.ContainsFunc(lines, func(line string) bool { return !strings.Contains(text, "\n"+line+"\n") })
	})
	return text
}

func TestBothProgramsCountWhatHappened(t *testing.T) {
	r := parallelRig(t)
	useModel(t, r, modeltest.Turns(modeltest.Say("Low.")))
	server := r.Serve()
	ex := r.Executor("one", "--role", "agent", "--role", "shell", "--slots", "3", "--listen", "127.0.0.1:0")
	executor := "http://" + ex.Address("msg=listening address=")
	id := r.Submit(`
steps:
  - {id: nest, plan: {steps: [{id: think, role: agent, prompt: "Tides?"}]}}
  - {id: flaky, run: 'test "$ROSTRUM_ATTEMPT" = 2', retries: 1, backoff: {initial: 1ms}}
  - {id: slow, run: sleep 600}
  - {id: person, ask: "Well?"}
  - {id: idle, role: nobody}
`)
	r.AwaitStep(id, "nest", runs.Succeeded)
	awaitMetrics(t, r, server.API(), "rostrum_owner 1", "rostrum_questions_open 1", "rostrum_executors 1",
		`rostrum_tasks_ready{role="nobody"} 1`, `rostrum_tasks_running{role="shell"} 1`, `rostrum_slots{role="shell"} 3`,
		`rostrum_attempts_total{outcome="failed",role="shell"} 1`, `rostrum_attempts_total{outcome="succeeded",role="shell"} 1`,
		`rostrum_tokens_total{direction="input",role="agent"} 900`, `rostrum_runs_live{status="running"} 1`,
		`rostrum_runs_total{kind="child",outcome="succeeded"} 1`)
	awaitMetrics(t, r, executor, "rostrum_executor_slots 3", `rostrum_executor_slots_busy{role="shell"} 1`,
		`rostrum_executor_attempts_total{outcome="failed",role="shell"} 1`, `rostrum_executor_model_calls_total{model="m",role="agent"} 1`,
		`rostrum_executor_tokens_total{direction="output",role="agent"} 100`)
	r.Do(0, "cancel", id)
	text := awaitMetrics(t, r, server.API(), "rostrum_questions_open 0", `rostrum_tasks_running{role="shell"} 0`,
		`rostrum_attempts_total{outcome="cancelled",role="shell"} 1`, `rostrum_runs_total{kind="root",outcome="cancelled"} 1`)
	if strings.Count(text, "\nrostrum_tokens_total{") != 2 || strings.Contains(text, "rostrum_commit_duration_seconds_count 0\n") {
		t.Error("a child's tokens were counted twice, or no commit was timed")
	}
	awaitMetrics(t, r, executor, `rostrum_executor_slots_busy{role="shell"} 0`, `rostrum_executor_attempts_total{outcome="cancelled",role="shell"} 1`)
}

func TestReplicaAnswersAScrapeWithOrWithoutAnOwner(t *testing.T) {
	r := parallelRig(t)
	nats := r.NATS(rig.SyncAlways)
	proxy := r.Proxy(func() string { return strings.TrimPrefix(nats.URL(), "nats://") })
	owner := r.Replica(nats.URL()).AwaitReady()
	standby := r.Replica("nats://" + proxy.Addr()).AwaitReady()
	callThrough(r, standby)
	r.Submit(echoPlan)
	const backlog = `rostrum_tasks_ready{role="echo"} 1`
	awaitMetrics(t, r, owner.API(), backlog, "rostrum_owner 1", `rostrum_runs_submitted_total{kind="root"} 1`)
	awaitMetrics(t, r, standby.API(), backlog, "rostrum_owner 0", `rostrum_runs_submitted_total{kind="root"} 0`)
	defer proxy.Break(rig.Cut)()
	if text := awaitMetrics(t, r, standby.API(), "rostrum_owner 0"); strings.Contains(text, "rostrum_tasks_ready") {
		t.Error("a replica that can't reach the owner gave a backlog")
	}
}

func TestJSONLogsNameTheRunStepAndAttempt(t *testing.T) {
	r := parallelRig(t)
	r.Do(2, "serve", "--log-format", "xml").Says("text or json")
	r.Command("executor", "--role", "echo", "--log-level", "loud").Start().Exits(2).Says("debug, info, warn or error")
	server := r.Start("serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0", "--log-format", "json").Await(`"msg":"ready"`)
	ex := r.Command("executor", "--role", "shell", "--log-format", "json").Start()
	id := r.Submit(`steps: [{id: a, retries: 0, run: "echo hush >&2; exit 1"}]`)
	r.Do(1, "watch", id)
	for _, p := range []*rig.Process{ex, server} {
		p.Signal(syscall.SIGTERM).Exits(0).Says(`"run":"`+id+`","step":"a","attempt":1`, `"outcome":"failed"`)
		for line := range strings.Lines(p.Stderr()) {
			if !json.Valid([]byte(line)) || strings.Contains(line, "hush") || strings.Contains(line, "DEBUG") {
				t.Errorf("%s logged %s", p, line)
			}
		}
	}
}
