package e2e

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
)

const rememberingRoles = `
roles:
  ann: {agent: {tools: [memory, code], memory: {notebook: team}}}
  bob: {agent: {tools: [memory, code], memory: {notebook: team}}}
  own: {agent: {tools: [memory, code]}}
`

var scriptInPrompt = regexp.MustCompile(`(?s)BEGIN\n(.*)\nEND`)

// remembering returns a rig whose model runs the script in its prompt, and replies with the result.
func remembering(t *testing.T) *rig.Rig {
	r := rig.New(t)
	useModel(t, r, func(req modeltest.Request) modeltest.Reply {
		if results := req.Results(); len(results) > 0 {
			return modeltest.Say(results[0])
		}
		return modeltest.Call("run_code", map[string]string{"code": scriptInPrompt.FindStringSubmatch(req.Text())[1]})
	})
	r.Write("roles.yaml", rememberingRoles)
	return r
}

func submitScript(r *rig.Rig, role, script string) string {
	return r.Submit(fmt.Sprintf("steps: [{id: a, role: %s, prompt: %q}]", role, "BEGIN\n"+script+"\nEND"))
}

func runScript(r *rig.Rig, role, script string) *rig.Process {
	id := submitScript(r, role, script)
	r.Do(0, "watch", id)
	return r.Do(0, "output", id, "a")
}

func TestTwoExecutorsWriteOneNotebookThroughATakeover(t *testing.T) {
	t.Parallel()
	const each = 30
	r := remembering(t)
	url := r.NATS(rig.SyncAlways).URL()
	owner, _ := ownerAndStandby(r, url)
	var runs, want []string
	for _, role := range []string{"ann", "bob"} {
		r.Executor(role, "--nats", url, "--roles", "roles.yaml", "--role", role)
		for i := range each {
			want = append(want, fmt.Sprintf("%s-%d", role, i))
		}
	}
	for _, role := range []string{"ann", "bob"} {
		runs = append(runs, submitScript(r, role, fmt.Sprintf(`for i in range(%d): memory_write(name="log", content="%s-%%d" %% i, append=True)`, each, role)))
	}
	api := owner.Client(rig.AdminToken)
	r.Until("a write", func() bool {
		lines, err := api.Ledger(t.Context(), runs[1])
		expect.NoError(t, err)
		return strings.Contains(fmt.Sprintf("%s", lines), `"name":"memory_write"`)
	})
	owner.Kill()
	for _, id := range runs {
		r.Do(0, "watch", id)
	}
	_, log, _ := strings.Cut(runScript(r, "ann", `print(memory_search(query="log"))`).Stdout(), "\n")
	if got := strings.Fields(log); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("each line should be there once: %q", got)
	}
}

func TestNotebooksSurviveACrashAPruneAndARestore(t *testing.T) {
	t.Parallel()
	const recall = `print(memory_search(query="staging"))`
	old := remembering(t)
	server := old.Serve("--roles", "roles.yaml")
	runScript(old, "own", `memory_write(name="deploys", content="Staging listens on 7443.")`)
	server.Kill()
	old.Serve("--roles", "roles.yaml")
	old.Do(0, "prune", "@latest")
	runScript(old, "own", recall).Shows("7443")
	file := filepath.Join(old.Dir, "backup.tar.gz")
	old.Do(0, "backup", file).Shows("1 run and 1 notebook")

	r := remembering(t)
	r.Do(0, "restore", file).Shows("1 notebook")
	r.Serve("--roles", "roles.yaml")
	runScript(r, "own", recall).Shows("7443")
}

func TestAnExecutorsTokenReachesOnlyTheNotebooksThatItNames(t *testing.T) {
	t.Parallel()
	const script = `print(memory_write(name="a", content="b"))`
	r := remembering(t)
	r.Serve()
	for role, names := range map[string]string{"ann": "ann,team", "bob": "bob", "own": "own"} {
		far := remembering(t)
		far.Env["ROSTRUM_NATS"], far.Env["NATS_USER"], far.Env["NATS_PASSWORD"] = addressesOf(t, r).Bus, role, newToken(r, role, "--role", names)
		far.Executor(role, "--roles", "roles.yaml", "--role", role)
	}
	runScript(r, "bob", script).Shows("credentials don't reach notebook team")
	runScript(r, "ann", script).Shows("Saved.")
	runScript(r, "own", script).Shows("Saved.")
}

func TestANotebookNeedsTwoPermissionsAndAClaim(t *testing.T) {
	t.Parallel()
	r := remembering(t)
	publish, subscribe := bus.Namespace("").ExecutorSubjects("ann")
	url := configuredNATS(t, r, fmt.Sprintf(
		"authorization {users: [{user: owner, password: a}, {user: ann, password: b, permissions: {publish: %s, subscribe: %s}}]}",
		jsonv.Must(append(publish, "rostrum.default.call.team.*.notes")), jsonv.Must(append(subscribe, "rostrum.default.inbox.team.>"))))
	r.Env["NATS_USER"], r.Env["NATS_PASSWORD"] = "owner", "a"
	serveOnNATS(r, "--nats", url).Await("msg=ready")
	r.Env["NATS_USER"], r.Env["NATS_PASSWORD"] = "ann", "b"
	r.Executor("ann", "--nats", url, "--roles", "roles.yaml", "--role", "ann")
	id := submitScript(r, "ann", `memory_write(name="port", content="7443")`)
	r.Do(0, "watch", id)

	w, err := natsbus.DialWorker(natsbus.Config{URL: url, Options: []nats.Option{nats.UserInfo("ann", "b")}}, wire.Sender{Role: "ann", Executor: "ann"})
	expect.NoError(t, err)
	defer w.Close()
	unheld := wire.Claim{Assignment: wire.Assignment{Task: wire.TaskID{Run: id}, Attempt: 1}, Nonce: "none"}
	for _, change := range []*bus.NoteChange{nil, {ID: "1", Name: "port", Content: "spoilt"}} {
		if reply, err := w.Notes(t.Context(), "team", wire.NoteCall{Claim: unheld, Change: change}); err != nil || !reply.Revoked || reply.Notes != nil {
			t.Errorf("without a claim: %+v, %v", reply, err)
		}
	}
	runScript(r, "ann", `print(memory_search(query="port"))`).Shows("7443")
}
