package compat

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

var currentSample = filepath.Join("testdata", fmt.Sprint("format-", pack.Version))

// manifest is what a sample held when it was written.
type manifest struct {
	Note         string               `json:"note"`
	Token        string               `json:"throwaway_token"`
	RevokedToken string               `json:"revoked_token"`
	Runs         map[string]storedRun `json:"runs"`
}

type storedRun struct {
	ID     string      `json:"id"`
	Status runs.Status `json:"status"`
	Events int         `json:"events"`
	// Last is the digest of the last line, which through the chain stands for all.
	Last string `json:"last"`
}

// sample is a rig with a copy of one, and a model that ends its agents' conversations.
type sample struct {
	*rig.Rig
	manifest
	t     *testing.T
	model *modeltest.Server
}

func openSample(t *testing.T, dir string) *sample {
	t.Parallel()
	s := &sample{Rig: rig.New(t), t: t, model: modeltest.Start(t, laterModel)}
	check(json.Unmarshal(expect.Must(os.ReadFile(filepath.Join(dir, "manifest.json"))), &s.manifest))
	unzip(expect.Must(os.ReadFile(filepath.Join(dir, "sample.tar.gz")))).writeFolder(s.Dir)
	check(os.Rename(filepath.Join(s.Dir, "data"), s.Data))
	maps.Copy(s.Env, s.model.Env())
	s.Env["OPENED"] = "yes"
	return s
}

// laterModel tells how many tool results it was shown, or recalls the notebook.
func laterModel(req modeltest.Request) modeltest.Reply {
	switch results := req.Results(); {
	case !strings.Contains(req.Text(), "Recall."):
		return modeltest.Say(fmt.Sprint("results: ", len(results)))
	case len(results) == 0:
		return modeltest.Call("memory_search", map[string]string{"query": "tide moon"})
	default:
		return modeltest.Say(results[0])
	}
}

const recallPlan = `{steps: [{id: a, role: clerk, prompt: Recall.}], output: "${{ steps.a.output }}"}`

func (s *sample) id(name string) string { return s.Runs[name].ID }

func eachSample(t *testing.T, test func(*sample)) {
	t.Parallel()
	// From 1, so that a sample can't go missing unnoticed.
	for version := 1; version <= pack.Version; version++ {
		name := fmt.Sprint("format-", version)
		t.Run(name, func(t *testing.T) { test(openSample(t, filepath.Join("testdata", name))) })
	}
}

func TestStoredFolderOpensWholeAndItsRunsFinish(t *testing.T) {
	eachSample(t, func(s *sample) {
		s.wantListed()
		s.wantCurrentFormat()
		s.carryOn()
		s.Do(0, "verify", s.id("question"), "--public-key", filepath.Join(s.Data, "signing-key.pem.pub"))
	})
}

func TestStoredBackupRestoresWholeAndItsRunsFinish(t *testing.T) {
	eachSample(t, func(s *sample) {
		check(os.RemoveAll(s.Data))
		s.Do(0, "restore", "backup.tar.gz")
		s.wantListed()
		s.carryOn()
	})
}

func TestStoredExportVerifies(t *testing.T) {
	eachSample(t, func(s *sample) {
		verify := []string{"verify", "export.jsonl", "--blobs", "blobs", "--public-key", filepath.Join(s.Data, "signing-key.pem.pub")}
		s.Do(0, verify...).Shows(s.id("finished"), "1 blob, sealed")
		for name := range readFolder(filepath.Join(s.Dir, "blobs")) {
			s.Write("blobs/"+name, "changed")
		}
		s.Do(1, verify...).Says("was changed")
	})
}

// wantListed opens the store with a plain command, before any server has.
func (s *sample) wantListed() {
	got, want := map[string]runs.Status{}, map[string]runs.Status{}
	for _, run := range rig.JSON[[]runs.Run](s.Do(0, "list", "--json")) {
		got[run.ID] = run.Status
	}
	for name, run := range s.Runs {
		if !strings.HasPrefix(name, "child") {
			want[run.ID] = run.Status
		}
	}
	if !maps.Equal(got, want) {
		s.t.Errorf("listed %v, want %v", got, want)
	}
}

// wantCurrentFormat checks that an earlier build would now refuse the store, in a folder or on an external bus.
func (s *sample) wantCurrentFormat() {
	if got, want := string(readFolder(s.Data)["format"]), fmt.Sprintln(pack.Version); got != want {
		s.t.Errorf("the folder's format is %q, want %q", got, want)
	}
	s.inStore(func(in *streams.Storage) {
		_, record, err := in.Journal.Next(s.t.Context(), "", expect.Must(in.Journal.Last(s.t.Context())))
		if err != nil || record[0] != pack.Version {
			s.t.Errorf("the journal ends with %.20q (%v)", record, err)
		}
	})
}

// carryOn checks all that the sample holds, and finishes its runs.
func (s *sample) carryOn() {
	// The short lease is only to lose the attempts that were running. A busy machine could miss it with live ones.
	server := s.Serve("--lease", "1s")
	s.wantWhole()
	s.AwaitStep(s.id("half-done"), "script", runs.Queued)
	s.AwaitStep(s.id("half-done"), "agent", runs.Queued)
	server.Signal(syscall.SIGTERM).Exits(0)

	s.Serve("--roles", "roles.yaml")
	s.Do(0, "answer", s.AwaitQuestion(s.id("question")).ID, "neap")
	s.Do(0, "approve", s.AwaitQuestion(s.id("approval")).ID)
	s.wantOutput(s.id("finished"), `[70000,["ebb","flow"],"2","inner"]`)
	s.wantOutput(s.id("question"), `["neap",70000]`)
	s.wantOutput(s.id("approval"), `"base\nfirst\ntable"`)
	s.wantOutput(s.id("half-done"), `["first","results: 1"]`)
	if id := s.id("shared"); id != "" { // from format 2
		s.Do(0, "answer", s.AwaitQuestion(id).ID, "north")
		s.wantOutput(id, `[["north",600003],2,600001]`)
		s.carryOnUnattended()
	}
	s.Do(0, "output", s.id("approval"), "agent").Prints("results: 2\n")
	if calls := len(s.model.Requests()); calls != 2 {
		s.t.Errorf("the two agents each had one model call left to make, but made %d", calls)
	}
	s.wantWhole()

	s.Do(0, "logs", s.id("failed"), "broken").Shows("not yet")
	retry := rig.JSON[runs.Run](s.Do(0, "retry", s.id("failed"), "--json")).ID
	s.wantOutput(retry, `"mended"`)
	if slices.ContainsFunc(s.Events(retry, ledger.StepStarted), func(e ledger.Event) bool { return e.Step == "kept" }) {
		s.t.Error("a retry did again a step that the stored run had finished")
	}
	if again := s.Submit(s.Read("finished.yaml"), "--key", "once"); again != s.id("finished") {
		s.t.Errorf("the submit key made another run, %s", again)
	}
	s.Do(0, "submit", s.Write("recall.yaml", recallPlan), "--wait").Shows("High tide is at noon.", "The moon is full.")
	s.Do(0, "diff", s.id("approval")).Shows("+first", "+table")
	s.wantTokens()
}

func (s *sample) carryOnUnattended() {
	s.Do(0, "budget", "list").Shows("tides")
	s.Do(0, "plan", "show", "stored").Shows("Europe/Berlin", "harbour")
	s.Do(0, "list", "--label", "team=tides", "--status", "queued").Shows("Ship to queued")
	s.Do(2, "signal", s.id("holder"), "cargo", "9", "--key", "early")
	for i, name := range []string{"holder", "queued"} {
		s.Do(0, "signal", s.id(name), "go")
		s.wantOutput(s.id(name), fmt.Sprint(i+1))
	}
}

// wantWhole checks that each ledger still begins with exactly the stored lines, and has its blobs.
func (s *sample) wantWhole() {
	c, ctx := s.Client(), s.t.Context()
	for name, run := range s.Runs {
		lines := expect.Must(c.Ledger(ctx, run.ID))
		if len(lines) < run.Events || ledger.Digest(lines[run.Events-1]) != run.Last {
			s.t.Fatalf("the ledger of run %s has lost or changed lines", name)
		}
		proof := expect.Must(ledger.Verify(lines))
		for _, blob := range proof.Blobs {
			if ledger.Digest(expect.Must(c.Blob(ctx, run.ID, blob.SHA256))) != blob.SHA256 {
				s.t.Errorf("run %s has a changed blob", name)
			}
		}
		if now := expect.Must(c.Run(ctx, run.ID)); run.Status.Ended() && (now.Status != run.Status || proof.Signer == nil) {
			s.t.Errorf("run %s was %s and sealed, and is %s with the signer %x", name, run.Status, now.Status, proof.Signer)
		}
	}
	expect.Must(ledger.Verify(expect.Must(c.Ledger(ctx, ledger.System))))
}

func (s *sample) wantOutput(id, want string) {
	s.t.Helper()
	if got := expect.Must(json.Marshal(rig.JSON[runs.Run](s.Do(0, "watch", id, "--json")).Output)); string(got) != want {
		s.t.Errorf("run %s gave %s, want %s", id, got, want)
	}
}

func (s *sample) wantTokens() {
	owner, _, err := home.Find(s.Data)
	check(err)
	s.Env["ROSTRUM_SERVER"], s.Env["ROSTRUM_TOKEN"] = owner.API, s.Token
	s.Do(0, "verify", s.id("approval")).Shows("sealed")
	s.Do(2, "token", "list")
	s.Env["ROSTRUM_TOKEN"] = s.RevokedToken
	s.Do(2, "list")
	delete(s.Env, "ROSTRUM_SERVER")
	delete(s.Env, "ROSTRUM_TOKEN")
}
