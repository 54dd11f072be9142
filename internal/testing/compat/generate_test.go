package compat

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

var writeSample = flag.Bool("write-sample", false, "write the sample of this build's format, if there is none")

const throwaway = `The signing key, token and passwords in this sample are throwaways. They were made for a test,
are public, and protect nothing. Never serve real work from this folder.
`

const sampleRoles = `roles:
  shell: {shell: {}}
  echo: {echo: {}}
  clerk: {agent: {tools: [write, memory], approve: [write], memory: {notebook: team}}}
`

// No plan has a deadline that the orchestrator keeps, or it would have passed when the sample is opened.
// The agents have a workspace, without which their checkpoints would name the host and the directory.
const (
	finishedPlan = `name: finished
inputs: {words: {type: array, default: [ebb, flow]}}
steps:
  - {id: large, run: 'printf "%070000d" 7'}
  - {id: each, role: echo, for_each: "${{ inputs.words }}", input: "${{ item }}"}
  - {id: reworked, run: echo $ROSTRUM_ROUND, reviews: [{id: second, run: test $ROSTRUM_ROUND = 2}], milestone: Reworked}
  - {id: skipped, if: "${{ false }}", run: exit 1}
  - {id: child, plan: {steps: [{id: inner, run: echo inner}], output: "${{ steps.inner.output }}"}}
output: "${{ [size(steps.large.output), steps.each.output, steps.reworked.output, steps.child.output] }}"
`
	failedPlan = `name: failed
steps:
  - {id: kept, run: echo kept}
  - {id: broken, needs: kept, retries: 1, backoff: {initial: 1ms}, run: 'test -n "$OPENED" || { echo not yet >&2; exit 3; }'}
  - {id: blocked, needs: broken, run: echo mended}
output: ${{ steps.blocked.output }}
`
	questionPlan = `name: question
steps:
  - {id: large, run: 'printf "%070000d" 7'}
  - {id: ask, needs: large, ask: "Which tide?"}
output: "${{ [steps.ask.output, size(steps.large.output)] }}"
`
	// Its values are in parts: the inputs of its children, finished and not, and the list of its items' outputs.
	sharedPlan = `name: shared
steps:
  - {id: large, run: 'printf "%0600000d" 7'}
  - id: each
    for_each: [1, 2]
    input: {text: "${{ steps.large.output }}", n: "${{ item }}"}
    plan:
      inputs: {text: {type: string}, n: {type: integer}}
      steps: [{id: add, role: echo, input: "${{ inputs.text }}${{ inputs.n }}"}]
      output: ${{ steps.add.output }}
  - id: waits
    needs: each
    input: {text: "${{ steps.large.output }}", n: 3}
    plan:
      inputs: {text: {type: string}, n: {type: integer}}
      steps: [{id: ask, ask: "Which shore?"}]
      output: ${{ [steps.ask.output, size(inputs.text) + inputs.n] }}
output: ${{ [steps.waits.output, size(steps.each.output), size(steps.each.output[1])] }}
`
	// It is disabled once it is stored, so that its schedule is never due when the sample is opened.
	storedPlan = `name: stored
title: Ship to ${{ inputs.port }}
labels: {team: tides}
inputs: {port: {type: string}}
on: {schedule: {cron: "0 0 29 2 *", zone: Europe/Berlin, inputs: {port: leap}}}
concurrency: {key: harbour}
steps:
  - {id: nap, sleep: 1ms}
  - {id: go, needs: nap, wait: go}
  - {id: cargo, needs: go, wait: cargo, output: {type: integer}}
output: ${{ steps.cargo.output }}
`
	approvalPlan = `name: approval
workspace: {path: project}
steps:
  - {id: first, run: echo first >first.txt}
  - {id: agent, needs: first, role: clerk, prompt: File the table.}
  - {id: last, needs: agent, run: cat base.txt first.txt table.txt}
output: ${{ steps.last.output }}
`
	halfDonePlan = `name: half-done
workspace: {path: project}
steps:
  - {id: first, run: echo first >first.txt}
  - {id: script, needs: first, run: 'test -n "$OPENED" || sleep 600; cat first.txt'}
  - {id: agent, role: clerk, prompt: Note the moon.}
output: "${{ [steps.script.output, steps.agent.output] }}"
`
)

// sampleModel never answers the second call about the moon, so that attempt is running at the kill.
func sampleModel(req modeltest.Request) modeltest.Reply {
	if strings.Contains(req.Text(), "Note the moon.") {
		return modeltest.Turns(
			modeltest.Call("memory_write", map[string]string{"name": "moon", "content": "The moon is full."}),
			modeltest.Reply{Hang: true},
		)(req)
	}
	return modeltest.Turns(
		modeltest.Call("memory_write", map[string]string{"name": "tide", "content": "High tide is at noon."}),
		modeltest.Call("write_file", map[string]string{"path": "table.txt", "content": "table\n"}),
	)(req)
}

func TestWriteSample(t *testing.T) {
	if !*writeSample {
		// Not a skip: every other run checks that this one has been made.
		if _, err := os.Stat(currentSample); err != nil {
			t.Fatalf("this format has no sample (%v): run `go test ./internal/testing/compat -run TestWriteSample -write-sample`", err)
		}
		return
	}
	if _, err := os.Stat(currentSample); err == nil {
		t.Fatalf("%s exists, and a released sample is never replaced: a new format gets a new version", currentSample)
	}
	r := rig.New(t)
	m := fillFolder(t, r)
	made := readFolder(r.Dir)
	for name, data := range readFolder(r.Data) {
		if name != "owner.json" && !strings.HasSuffix(name, ".lock") { // these are about a process
			made["data/"+name] = data
		}
	}
	made["data/THROWAWAY-KEYS.txt"] = []byte(throwaway)
	wantAnonymous(t, made)
	wantAnonymous(t, unzip(made["backup.tar.gz"]))
	archive := made.zip()
	if len(archive) > 512<<10 {
		t.Fatalf("the sample has grown to %d bytes", len(archive))
	}
	files{"sample.tar.gz": archive, "manifest.json": append(expect.Must(json.MarshalIndent(m, "", "  ")), '\n')}.writeFolder(currentSample)
}

// fillFolder leaves the data folder as a crash would, and the export and the backup in r.Dir.
func fillFolder(t *testing.T, r *rig.Rig) manifest {
	model := modeltest.Start(t, sampleModel)
	maps.Copy(r.Env, model.Env())
	r.Env["HOSTNAME"] = "sample"
	files{"project/base.txt": []byte("base\n"), "roles.yaml": []byte(sampleRoles), "finished.yaml": []byte(finishedPlan)}.writeFolder(r.Dir)
	server := r.Serve()
	worker := r.Executor("sample", "--roles", "roles.yaml")
	c := r.Client()

	m := manifest{Note: strings.Join(strings.Fields(throwaway), " "), Runs: map[string]storedRun{}}
	m.Token = strings.TrimSpace(r.Do(0, "token", "create", "throwaway", "--scope", "read").Stdout())
	m.RevokedToken = strings.TrimSpace(r.Do(0, "token", "create", "revoked", "--scope", "read").Stdout())
	r.Do(0, "token", "revoke", "revoked")
	ids := map[string]string{
		"finished": r.Submit(finishedPlan, "--key", "once"), "question": r.Submit(questionPlan), "approval": r.Submit(approvalPlan),
		"shared": r.Submit(sharedPlan),
	}
	r.Do(0, "watch", ids["finished"])
	r.AwaitQuestion(ids["question"])
	r.AwaitQuestion(ids["approval"])
	r.AwaitQuestion(ids["shared"])
	r.Do(0, "budget", "set", "tides", "--tokens", "1000", "--per", "month", "--label", "team=tides")
	r.Do(0, "plan", "apply", r.Write("stored.yaml", storedPlan))
	r.Do(0, "plan", "disable", "stored")
	for i, name := range []string{"holder", "queued"} {
		ids[name] = rig.JSON[runs.Run](r.Do(0, "plan", "start", "stored", "-i", "port="+name, "--json")).ID
		r.Do(0, "signal", ids[name], "cargo", fmt.Sprint(i+1), "--key", "early")
	}
	r.AwaitStep(ids["holder"], "go", runs.Waiting)
	for i := range 32 { // enough for the catalog to be stored
		name := fmt.Sprint("small ", i)
		ids[name] = r.Submit(`{steps: [{id: a, role: echo}]}`)
		r.Do(0, "watch", ids[name])
	}

	// To say that a run is unknown takes an empty commit, the smallest there is, and enough commits bring a trim.
	journal := filepath.Join(r.Data, "store/jetstream/STORE/streams/ROSTRUM_default_JOURNAL/msgs/1.blk")
	r.Until("a trim", func() bool {
		for range 500 {
			_, _ = c.Cancel(t.Context(), "aaaaaaaaaaaaaaaa")
		}
		return bytes.Contains(expect.Must(os.ReadFile(journal)), []byte("\xa4mark"))
	})

	pruned := r.Submit(`{steps: [{id: a, run: 'printf "%070000d" 8'}]}`)
	r.Do(0, "watch", pruned)
	r.Do(0, "prune", pruned)

	ids["failed"], ids["half-done"] = r.Submit(failedPlan), r.Submit(halfDonePlan)
	r.Do(1, "watch", ids["failed"])
	r.AwaitStep(ids["half-done"], "script", runs.Running)
	r.Until("the agent's second call", func() bool { return len(model.Requests()) == 4 })
	ids["child"] = r.Events(ids["finished"], ledger.ChildStarted)[0].Data.Child
	ids["child of shared"] = r.Events(ids["shared"], ledger.ChildStarted)[0].Data.Child

	r.Write("export.jsonl", r.Do(0, "ledger", ids["finished"], "--json", "--blobs", "blobs").Stdout())
	r.Do(0, "backup", "backup.tar.gz")
	for name, id := range ids {
		lines := expect.Must(c.Ledger(t.Context(), id))
		m.Runs[name] = storedRun{id, expect.Must(c.Run(t.Context(), id)).Status, len(lines), ledger.Digest(lines[len(lines)-1])}
	}
	server.Kill()
	worker.Kill()
	return m
}

func wantAnonymous(t *testing.T, made files) {
	me := expect.Must(user.Current())
	for name, data := range made {
		for _, trace := range []string{expect.Must(os.Hostname()), me.Username + "@", me.HomeDir + "/", expect.Must(os.Getwd()), t.Name(), "rostrum-rig-"} {
			// Any binary file has most short strings.
			if at := bytes.Index(data, []byte(trace)); at >= 0 && len(trace) > 3 {
				t.Fatalf("%s tells of this machine: %q", name, data[max(0, at-80):at+len(trace)])
			}
		}
	}
}
