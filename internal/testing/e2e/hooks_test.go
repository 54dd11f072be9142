package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

const (
	hookSecret = "a-made-up-secret-0123"
	hookedPlan = `name: job
on: {webhook: {verify: token, secret_env: FOR_THE_HOOK}}
steps: [{id: a, run: 'echo "[$FOR_THE_HOOK] [$ROSTRUM_HOOK_UNUSED] [$OTHER]"'}]`
)

func deliver(t *testing.T, to *rig.Process, id string, status int) (run string) {
	t.Helper()
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, to.API()+"/hooks/job", nil)
	expect.NoError(t, err)
	req.Header = http.Header{"Authorization": {"Bearer " + hookSecret}, "Idempotency-Key": {id}}
	resp, err := (&http.Client{Timeout: rig.Timeout}).Do(req)
	expect.NoError(t, err)
	defer resp.Body.Close()
	var answer struct{ Run, Detail string }
	if err := json.NewDecoder(resp.Body).Decode(&answer); err != nil || resp.StatusCode != status {
		t.Fatalf("got %d %+v, %v; want %d", resp.StatusCode, answer, err, status)
	}
	return answer.Run
}

// The standby has the executor, which started before any plan named the secret.
func TestDeliveriesOutliveATakeoverAndScriptsLackTheSecret(t *testing.T) {
	r := parallelRig(t)
	r.Env["FOR_THE_HOOK"], r.Env["ROSTRUM_HOOK_UNUSED"], r.Env["OTHER"] = hookSecret, "unused", "other"
	url := r.NATS(rig.SyncAlways).URL()
	owner := r.Replica(url).AwaitReady()
	standby := r.Replica(url, "--role", "shell").AwaitReady()
	callThrough(r, standby)
	r.Do(0, "plan", "apply", r.Write("plan.yaml", hookedPlan))
	run := deliver(t, standby, "1", http.StatusAccepted)
	r.Do(0, "watch", run)
	r.Do(0, "output", run, "a").Shows("[] [] [other]")
	expect.Equal(t, deliver(t, owner, "1", http.StatusOK), run)

	owner.Kill()
	expect.Equal(t, deliver(t, standby, "1", http.StatusOK), run)
	deliver(t, standby, "2", http.StatusAccepted)
	if all := owner.Stderr() + standby.Stderr() + r.Do(0, "ledger", run, "--json").Stdout(); strings.Contains(all, hookSecret) {
		t.Errorf("the secret is in %s", all)
	}
}

func TestAWebhookWhoseSecretHasGoneSaysSo(t *testing.T) {
	r := parallelRig(t)
	r.Env["FOR_THE_HOOK"] = hookSecret
	server := r.Serve()
	applyPlan(r, `{name: job, on: {webhook: {verify: token, secret_env: FOR_THE_HOOK}}, steps: [{id: a, role: echo}]}`)
	expect.Equal(t, showPlan(r, "job").Triggers[0].Text, "POST /hooks/job (token)")
	server.Kill()
	delete(r.Env, "FOR_THE_HOOK")
	r.Serve()
	r.Do(0, "plan", "show", "job").Shows("refuses every delivery", "FOR_THE_HOOK is empty")
}
