package e2e

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

func TestVerifyNamesTheFirstLineThatIsWrong(t *testing.T) {
	r := parallelRig(t)
	r.Do(0, "run", r.Write("plan.yaml", "steps: [{id: a, run: echo honest}]"))
	export := r.Do(0, "ledger", "@latest", "--json").Stdout()
	lines := slices.Collect(strings.Lines(export))
	for i, line := range lines[1:] {
		if prev := fmt.Sprintf(`"prev":"%x"`, sha256.Sum256([]byte(strings.TrimSuffix(lines[i], "\n")))); !strings.Contains(line, prev) {
			t.Errorf("line %d lacks %s", i+2, prev)
		}
	}
	r.Do(0, "verify", r.Write("export.jsonl", export)).Shows(fmt.Sprintf("is intact: %d events", len(lines)))
	r.Do(0, "verify", r.Write("crlf.jsonl", strings.ReplaceAll(export, "\n", "\r\n")))

	table := r.Do(0, "ledger", "@latest").Shows("step.started a started attempt 1 on local").Stdout()
	for want, tampered := range map[string]string{
		"line 4: changed":     strings.Replace(export, `"value":"honest"`, `"value":"forged"`, 1),
		"line 2":              strings.Join(slices.Concat(lines[:1], lines[2:]), ""),
		"line 3":              strings.Join(slices.Concat(lines[:2], lines[3:4], lines[2:3], lines[4:]), ""),
		"the seal is missing": strings.Join(lines[:len(lines)-1], ""),
		"--json":              table,
	} {
		r.Do(1, "verify", r.Write("tampered.jsonl", tampered)).Prints("").Says(want)
	}
}

func TestVerifyInsistsOnAGivenKey(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	ended, going := r.Submit("steps: []"), r.Submit(gated)
	own := filepath.Join(r.Data, "signing-key.pem.pub")
	r.Do(0, "verify", ended, "--public-key", own).Shows("sealed by key")
	r.Do(1, "verify", ended, "--public-key", r.Write("other.pem", string(keys.Generate()))).Says("not by the key in other.pem")
	r.Do(2, "verify", ended, "--public-key", r.Write("junk.pem", "junk"))
	r.Do(0, "verify", going).Shows("no seal yet")
	r.Do(1, "verify", going, "--public-key", own)
}

func TestLargeValuesAreExportedAndVerifiedAsBlobs(t *testing.T) {
	r := parallelRig(t)
	large := strings.Repeat("x", 200_000)
	r.Write("large", large)
	r.Do(0, "run", r.Write("plan.yaml", "steps: [{id: a, run: cat large}]"))
	r.Do(0, "output", "@latest", "a").Prints(large + "\n")
	r.Do(0, "verify", "@latest").Shows("1 blob")

	export := r.Write("export.jsonl", r.Do(0, "ledger", "@latest", "--json", "--blobs", "blobs").Stdout())
	blob := fmt.Sprintf("blobs/%x", sha256.Sum256([]byte(`"`+large+`"`)))
	if r.Read(blob) != `"`+large+`"` || strings.Contains(r.Read(export), large) {
		t.Fatal("the output should be in its blob, and only there")
	}
	r.Do(0, "verify", export).Shows("Not checked: 1 blob")
	r.Do(0, "verify", export, "--blobs", "blobs").Shows("and 1 blob")
	r.Write(blob, `"forged"`)
	r.Do(1, "verify", export, "--blobs", "blobs").Says("was changed")
	expect.NoError(t, os.Remove(filepath.Join(r.Dir, blob)))
	r.Do(1, "verify", export, "--blobs", "blobs").Says("a blob is missing")
}

func TestAnApprovalIsProvedElsewhere(t *testing.T) {
	r := parallelRig(t)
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
