package e2e

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

// holders lists the files under a folder that have the text in them.
func holders(dir, text string) (found []string) {
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) {
			found = append(found, path)
		}
		return nil
	})
	return found
}

// tellsEverywhere has its input in small and large outputs and logs, in a child's and a
// grandchild's, in a question and in an error.
const tellsEverywhere = `
inputs: {word: {type: string}}
steps:
  - {id: small, env: {W: "${{ inputs.word }}"}, run: 'echo $W; echo $W >&2'}
  - {id: large, env: {W: "${{ inputs.word }}"}, run: 'yes $W | head -c 700000; yes $W | head -c 100000 >&2'}
  - id: child
    input: {word: "${{ steps.large.output }}"}
    plan:
      inputs: {word: {type: string}}
      output: "${{ inputs.word }}"
      steps: [{id: a, input: {word: "${{ inputs.word }}"}, plan: {inputs: {word: {type: string}}, steps: []}}]
  - {id: fails, needs: [small, child], env: {W: "${{ inputs.word }}"}, run: 'echo $W >&2; exit 1'}`

func TestPruneLeavesNothingOfARunInTheFiles(t *testing.T) {
	t.Parallel()
	for name, prune := range map[string]func(r *rig.Rig, server *rig.Process, run string) *rig.Process{
		"by the server": func(r *rig.Rig, server *rig.Process, run string) *rig.Process {
			r.Do(0, "prune", run)
			return server
		},
		"with no server, after a crash": func(r *rig.Rig, server *rig.Process, run string) *rig.Process {
			server.Kill()
			r.Do(0, "prune", run)
			return nil
		},
		"by retention, after a restart": func(r *rig.Rig, server *rig.Process, _ string) *rig.Process {
			server.Signal(syscall.SIGTERM).Exits(0)
			server = r.Serve("--retain", "1ms")
			r.AwaitEvent(ledger.System, ledger.SystemPruned)
			return server
		},
	} {
		t.Run(name, func(t *testing.T) {
			r, secret, kept := parallelRig(t), rand.Text(), rand.Text()
			// So that the run's webhook is still owed when it goes.
			down := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) }))
			t.Cleanup(down.Close)
			server := r.Serve("--role", "shell", "--notify", down.URL)
			neighbour := fmt.Sprintf("steps: [{id: a, run: yes %s | head -c 100000}, {id: b, needs: a, ask: 'Well?'}]", kept)
			before := r.Submit(neighbour)
			r.AwaitQuestion(before)
			run := r.Submit(tellsEverywhere, "-i", "word="+secret)
			r.Do(1, "watch", run)
			after := r.Submit(neighbour)
			r.AwaitQuestion(after)
			if len(holders(r.Data, secret)) < 2 {
				t.Fatal("the secret should be in the journal and in a blob")
			}

			server = prune(r, server, run)
			if found := holders(r.Data, secret); len(found) > 0 {
				t.Errorf("the secret is still in %v", found)
			}
			r.Do(2, "output", run, "large").Says("there is no run")
			if server != nil {
				server.Kill()
			}
			for _, id := range []string{before, after} {
				r.Do(0, "verify", id)
				r.Do(0, "output", id, "a").Shows(kept)
			}
		})
	}
}

func TestPruneOnAnExternalServerLeavesNothingInItsFiles(t *testing.T) {
	r, secret := parallelRig(t), rand.Text()
	n := r.NATS(rig.SyncAlways)
	api := r.Replica(n.URL(), "--role", "shell").AwaitReady().Client(rig.AdminToken)
	finish := func(word string) string {
		run := expect.Must(api.Submit(t.Context(), client.Submission{Plan: []byte(tellsEverywhere), Inputs: map[string]any{"word": word}}))
		expect.Must(api.Wait(t.Context(), run.ID))
		return run.ID
	}
	before, run, after := finish("before"), finish(secret), finish("after")
	if len(holders(n.Store, secret)) < 2 {
		t.Fatal("the secret should be in the journal and in a blob")
	}
	if gone := expect.Must(api.Prune(t.Context(), client.PruneOptions{Runs: []string{run}})); len(gone) != 3 {
		t.Errorf("removed %v, want a run, its child and its grandchild", gone)
	}
	if found := holders(n.Store, secret); len(found) > 0 {
		t.Errorf("the secret is still in %v", found)
	}
	for _, id := range []string{before, after} {
		expect.Must(ledger.Verify(expect.Must(api.Ledger(t.Context(), id))))
	}
}

func TestPruneDropsARunsCommitsFromTheCache(t *testing.T) {
	p := newProject(t)
	p.elsewhere()
	p.Serve("--role", "shell")
	stores := func() []string {
		return expect.Must(filepath.Glob(filepath.Join(p.Env["XDG_CACHE_HOME"], "rostrum", "workspaces", "stores", "*")))
	}
	finish := func() string {
		run := p.Submit(inRepo + "steps: [{id: a, run: echo written >file}]")
		p.Do(0, "watch", run)
		return run
	}
	kept := finish()
	want := stores()
	p.sh("echo other >base; git commit -qam Other")
	run := finish()
	if len(stores()) != 2 {
		t.Fatalf("stores: %v, want one for each base", stores())
	}
	p.Do(0, "prune", run)
	if got := stores(); !slices.Equal(got, want) {
		t.Errorf("stores: %v, want %v", got, want)
	}
	p.Do(0, "diff", kept).Shows("+written")
}
