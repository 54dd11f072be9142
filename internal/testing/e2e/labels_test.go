package e2e

import (
	"crypto/rand"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

const labelled = `
name: triage
title: Triage ${{ inputs.repo }}
labels: {team: web, repo: "${{ inputs.repo }}"}
inputs: {repo: {type: string}}
steps: []`

func statusOf(r *rig.Rig, id string) runs.Run {
	return rig.JSON[runs.Run](r.Do(0, "status", id, "--json"))
}

func TestTitlesAndLabelsAreListedAndKept(t *testing.T) {
	r := parallelRig(t)
	local := rig.JSON[runs.Run](r.Do(0, "run", r.Write("plan.yaml", labelled), "-i", "repo=app", "--label", "team=data", "--priority", "-2", "--json")).ID
	server := r.Serve()
	done := r.Submit(labelled, "-i", "repo=docs", "--label", `note=a, "b"=c`)
	live := r.Submit(`{name: triage-all, title: "Red\e[31m\nline", labels: {team: web}, steps: [{id: a, wait: go}]}`)
	for _, bad := range [][]string{{"--label", "team"}, {"--label", "a b=c"}, {"--label", "a=1", "--label", "a=2"}, {"--priority", "high"}, {"--priority", "1000001"}} {
		r.Do(2, append([]string{"submit", "plan.yaml", "-i", "repo=x"}, bad...)...).Says(strings.TrimPrefix(bad[0], "--"))
	}
	r.Do(2, "list", "--label", "team").Says("K=V")
	if table := r.Do(0, "list").Shows("Triage docs succeeded", "repo=app, team=data").Stdout(); strings.Contains(table, "\x1b") || strings.Count(table, "\n") != 4 {
		t.Errorf("the list is %q", table)
	}
	check := func(r *rig.Rig) {
		t.Helper()
		expect.Equal(t, listed(r, "--label", "team=web"), []string{live, done})
		expect.Equal(t, listed(r, "--label", "team=web", "--label", `note=a, "b"=c`), []string{done})
		expect.Equal(t, listed(r, "--plan", "triage", "--before", done), []string{local})
		expect.Equal(t, listed(r, "--search", "GE APP"), []string{local})
		r.Do(0, "status", local).Shows("(Triage app) succeeded", "Labels: repo=app, team=data", "Priority: -2")
	}
	check(r)
	file, salvaged := filepath.Join(r.Dir, "runs.tar.gz"), rig.New(t)
	r.Do(0, "backup", file)
	server.Signal(syscall.SIGTERM).Exits(0)
	restored := rig.New(t)
	restored.Do(0, "restore", file)
	check(restored)
	r.Do(0, "salvage", "--to", salvaged.Data)
	check(salvaged)
}

func TestPruneLeavesNoTitleLabelKeyOrSignal(t *testing.T) {
	r, secret := parallelRig(t), rand.Text()
	server := r.Serve()
	id := r.Submit(`
title: ${{ inputs.word }}
labels: {word: "${{ inputs.word }}"}
concurrency: {key: "${{ inputs.word }}"}
inputs: {word: {type: string}}
steps: [{id: a, wait: go, for_each: [1, 2]}]`, "-i", "word="+secret, "--label", secret+"=x")
	r.Do(0, "signal", id, "go", secret, "--key", secret)
	r.Do(0, "signal", id, "go", "--file", r.Write("large", strings.Repeat(secret, 9000)))
	r.Do(0, "watch", id)
	var other string
	for c, i := r.Client(), 0; i < 40; i++ { // enough for the catalog to be saved
		other = expect.Must(c.Submit(t.Context(), runs.Submission{Plan: []byte("steps: []")})).ID
	}
	r.Do(0, "prune", other)
	server.Signal(syscall.SIGTERM).Exits(0)
	expect.Equal(t, listed(r, "--label", "word="+secret), []string{id})
	expect.Has(t, strings.Join(holders(r.Data, secret), " "), "CATALOG", "SUMMARIES", "BLOBS")
	r.Do(0, "prune", id)
	expect.Equal(t, holders(r.Data, secret), nil)
}
