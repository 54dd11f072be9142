//go:build slow

package e2e

import (
	"fmt"
	"io"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

func TestCommandsSayThatAServerIsFrozen(t *testing.T) {
	r := parallelRig(t)
	r.Env["ROSTRUM_TOKEN"] = rig.AdminToken
	server := r.Serve("--role", "shell")
	id := submitToGate(r, gated)
	early := r.Start("watch", id, "--json").Await("started")
	server.Signal(syscall.SIGSTOP)

	quick := r.Write("quick.yaml", "steps: [{id: a, run: 'true'}]")
	change := r.Start("submit", quick, "--server", server.API())
	brief := []*rig.Process{change, r.Start("list", "--json"), r.Start("status", id, "--server", server.API()), r.Start("backup", "backup.tar")}
	patient := []*rig.Process{early, r.Start("watch", id), r.Start("logs", id, "work", "-f"), r.Start("run", quick), r.Start("submit", quick, "--wait")}
	assistant := r.Command("orchestrator", "mcp")
	calls := expect.Must(assistant.Cmd.StdinPipe())
	assistant.Start()
	expect.Must(io.WriteString(calls, `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"list_runs"}}
`))
	for _, p := range append(append(brief, assistant), patient...) {
		p.Await("isn't answering")
	}
	for _, p := range brief {
		p.Exits(3).Prints("").Says("frozen or cut off")
	}
	change.Says("may still take effect")
	r.Until("the tool's error", func() bool { return strings.Contains(assistant.Stdout(), "frozen or cut off") })

	server.Signal(syscall.SIGCONT)
	r.Write("gate", "")
	for _, p := range patient {
		p.Exits(0).Says("answering again")
	}
	if run := rig.JSON[runs.Run](early); run.Status != runs.Succeeded || run.Steps[0].Attempts != 1 {
		t.Errorf("got %+v", run)
	}
}

// The time is the subject: it outlasts every timeout of a stream, a request, a lease and a step.
func TestProcessesCarryOnAfterALongSuspension(t *testing.T) {
	t.Parallel()
	const timed = "steps:" + gatedStep + "    timeout: 60s\n    idle_timeout: 50s\n    on_lost: fail\n    retries: 0\n"
	alone, served, shared := rig.New(t), rig.New(t), rig.New(t)
	local := runToGate(alone, timed)
	server := served.Serve("--role", "shell")
	watcher := served.Start("watch", submitToGate(served, timed)).Await("started")
	owner := startNeighbour(t, shared, "owner").atGate()
	joined := startNeighbour(t, shared, "joined", "run", shared.Write("joined.yaml", fmt.Sprintf(neighbourPlan, "fail"))).atGate()

	suspended := []*rig.Process{local, server, watcher, joined.Process}
	for _, p := range suspended {
		p.Signal(syscall.SIGSTOP)
	}
	time.Sleep(65 * time.Second)
	for _, p := range suspended {
		p.Signal(syscall.SIGCONT)
	}
	for _, r := range []*rig.Rig{alone, served} {
		r.Do(0, "status", "@latest").Shows("work shell running")
		r.Write("gate", "")
	}
	for _, p := range []*rig.Process{local, watcher} {
		if said := p.Exits(0).Stderr(); strings.Contains(said, "WARN") || strings.Contains(said, "answering") {
			t.Errorf("%s said %s", p, said)
		}
	}
	joined.finishes()
	owner.finishes()
}
