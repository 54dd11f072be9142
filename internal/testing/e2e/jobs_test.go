package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

func TestInputsComeFromFiles(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	plan := r.Write("plan.yaml", `
inputs: {items: {type: array}, title: {type: string}}
steps: []
output: ${{ inputs.title }} ${{ size(inputs.items) }}`)
	// More than Linux takes as one argument.
	r.Write("items.json", "\ufeff["+strings.Repeat("\"ticket\",\r\n", 20_000)+"0]\r\n")
	r.Write("title", "sweep\r\n")
	r.Do(0, "run", plan, "--input-file", "items=items.json", "--input-file", "title=title").Prints("sweep 20001\n")
	r.Do(0, "run", plan, "-i", "items=[]", "-i", "title=@title").Prints("@title 0\n")

	r.Do(2, "run", plan, "-i", "items=@items.json").Says("--input-file", "items=items.json")
	r.Do(2, "run", plan, "--input-file", "items=title").Says(`title: input "items" takes JSON`)
	r.Do(2, "run", plan, "--input-file", "items.json").Says("NAME=FILE")
	r.Do(2, "run", plan, "--input-file", "title=title", "-i", "title=x").Says("given twice")
	r.Do(2, "run", plan, "--input-file", "title=-", "--input-file", "items=-").Says("only once")
}

func TestListFilters(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	ended, going := r.Submit("name: Nightly\nsteps: []"), r.Submit("name: sweep\n"+gated)
	for want, flags := range map[string][]string{ended: {"--search", "night"}, going: {"--status", "running"}} {
		if runs := rig.JSON[[]runs.Run](r.Do(0, append([]string{"list", "--json"}, flags...)...)); len(runs) != 1 || runs[0].ID != want {
			t.Errorf("%v lists %+v, want only %s", flags, runs, want)
		}
	}
	r.Do(0, "list", "--status", "running", "--search", "night").Prints("").Says("No run matches")
	r.Do(2, "list", "--status", "done").Says("running, paused")
}

func TestTheAPITakesAChoiceAsTyped(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	c := r.Client()
	for typed, want := range map[string]string{`eu`: `"eu"`, `"eu"`: `"eu"`, `1`: `"1"`, `2`: `2`} {
		run := r.Submit(`steps: [{id: a, ask: "Where?", output: {enum: [eu, "1", 2, "2"]}}]`)
		id := r.AwaitQuestion(run).ID
		if err := c.AnswerText(t.Context(), id, "mars"); err == nil || !strings.Contains(err.Error(), "one of") {
			t.Errorf("a wrong choice got %v, which should list the right ones", err)
		}
		if err := c.AnswerText(t.Context(), id, typed); err != nil {
			t.Fatal(err)
		}
		if got, err := c.Output(t.Context(), run, "a"); strings.TrimSpace(string(got)) != want {
			t.Errorf("%s became %s (%v), want %s", typed, got, err, want)
		}
	}
}

func TestARedefinedRoleIsNotDroppedUnasked(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	roles := r.Write("roles.yaml", "roles: {echo: {command: [sh, -c, 'exit 1']}}")
	r.Do(1, "run", r.Write("plan.yaml", "steps: [{id: a, role: echo}]"), "--roles", roles)
	r.Do(2, "retry", "@latest").Says("redefines a built-in role", "roles.yaml")
	r.Do(1, "retry", "@latest", "--roles", roles)
	r.Do(0, "retry", "@latest", "--roles", "")
	r.Do(0, "retry", "@latest")

	asking := r.Start("run", r.Write("plan.yaml", "steps: [{id: q, ask: Go on}, {id: a, needs: q, role: echo}]"), "--roles", roles)
	asking.Await("Go on").Signal(syscall.SIGINT).Exits(130)
	r.Do(2, "resume", "@latest").Says("redefines a built-in role")

	r.Do(0, "cancel", "@latest")
	r.Do(0, "prune", "--older-than", "1ms")
	if left, err := os.ReadDir(filepath.Join(r.Data, "overrides")); err != nil || len(left) > 1 {
		t.Errorf("prune left %v (%v), though only the last run can be too young for it", left, err)
	}
}

func TestAnApprovalIsProvedElsewhere(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Do(2, "public-key").Says("has used this data folder")
	secret := newToken(r, "releases", "--scope", "approve")
	// The key that seals is not the data folder's own.
	server := r.Serve("--signing-key", r.Write("key.pem", string(keys.Generate())))
	const gate = `steps: [{id: gate, ask: "Ship?", approval: true}]`
	run, later := r.Submit(gate), r.Submit(gate)
	id, laterID := r.AwaitQuestion(run).ID, r.AwaitQuestion(later).ID

	r.Env["ROSTRUM_TOKEN"] = "mistyped"
	r.Do(0, "list")
	r.Do(2, "approve", id).Says("ROSTRUM_TOKEN is not a token of this data folder")
	r.Env["ROSTRUM_TOKEN"] = secret
	r.Do(0, "approve", id)
	r.Do(2, "list").Says("token releases lacks the scope read")
	delete(r.Env, "ROSTRUM_TOKEN")

	auditor := rig.New(t)
	export := auditor.Write("run.jsonl", r.Do(0, "ledger", run, "--json").Stdout())
	key := auditor.Write("rostrum.pub", r.Do(0, "public-key").Stdout())
	auditor.Do(0, "verify", export).Shows("Not checked: whose key")
	auditor.Do(0, "verify", export, "--public-key", key).Shows("That is the key in rostrum.pub")
	auditor.Do(0, "ledger", export, "--type", "question").Shows("Ship?", "approved; by releases")
	auditor.Do(2, "ledger", key).Says("ledger RUN --json")
	if _, err := os.Stat(auditor.Data); err == nil {
		t.Error("reading an export made a data folder")
	}

	server.Signal(syscall.SIGTERM).Exits(0)
	r.Env["ROSTRUM_TOKEN"] = secret
	r.Do(0, "reject", laterID)
	delete(r.Env, "ROSTRUM_TOKEN")
	r.Do(0, "ledger", later).Shows("rejected; by releases")
}
