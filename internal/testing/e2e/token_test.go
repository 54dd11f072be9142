package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func newToken(r *rig.Rig, args ...string) (secret string) {
	return strings.TrimSpace(r.Do(0, append([]string{"token", "create"}, args...)...).Stdout())
}

func addressesOf(t *testing.T, r *rig.Rig) *home.Owner {
	t.Helper()
	owner, _, err := home.Find(r.Data)
	if err != nil {
		t.Fatal(err)
	}
	return owner
}

// holderOf is another machine, whose commands call r's server with a token.
func holderOf(t *testing.T, r *rig.Rig, secret string) *rig.Rig {
	t.Helper()
	far := rig.New(t)
	far.Env["ROSTRUM_SERVER"], far.Env["ROSTRUM_TOKEN"] = addressesOf(t, r).API, secret
	return far
}

// filesHolding lists the files under dir that have text in them.
func filesHolding(t *testing.T, dir, text string) (paths []string) {
	t.Helper()
	_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) {
			paths = append(paths, path)
		}
		return nil
	})
	return paths
}

func wantActors(t *testing.T, events []ledger.Event, want ...string) {
	t.Helper()
	var got []string
	for _, e := range events {
		if e.Actor != "" {
			got = append(got, string(e.Type)+" "+e.Actor)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("actors:\n got %q\nwant %q", got, want)
	}
}

func TestTokensNameTheActorAndAreKeptOnlyAsDigests(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	ciSecret := newToken(r, "ci", "--scope", "submit,read") // with no server yet
	server := r.Serve()
	annSecret := newToken(r, "ann", "--scope", "approve")
	server.Kill()
	server = r.Serve()
	ci, ann := holderOf(t, r, ciSecret), holderOf(t, r, annSecret+"\r") // as from a Windows file

	id := ci.Submit("steps: [{id: a, ask: 'Ship?', approval: true}]")
	question := r.AwaitQuestion(id).ID
	ci.Do(2, "approve", question).Says("token ci lacks the scope approve")
	ann.Do(0, "approve", question)
	ci.Do(0, "watch", id)
	wantActors(t, r.Events(id, ledger.RunSubmitted, ledger.QuestionAnswered), "run.submitted ci", "question.answered ann")

	r.Do(0, "token", "list").Shows("ann approve", "ci read,submit")
	r.Do(0, "token", "revoke", "ci")
	ci.Do(2, "list").Says("the token is missing or wrong")
	wantActors(t, r.Events(ledger.System), "token.created admin", "token.created admin", "token.revoked admin")
	for _, secret := range []string{ciSecret, annSecret} {
		if found := filesHolding(t, r.Data, secret); len(found) > 0 || strings.Contains(server.Stderr(), secret) {
			t.Errorf("a secret is in the log, or in %v", found)
		}
		if len(filesHolding(t, r.Data, ledger.Digest([]byte(secret)))) == 0 {
			t.Error("the search can't find even the digest")
		}
	}

	server.Kill()
	r.Serve()
	newToken(r, "ci", "--scope", "read")
	holderOf(t, r, ciSecret).Do(2, "list")
	r.Do(0, "verify", ledger.System).Shows("unbroken chain")
}

func TestExecutorsTokenServesOnlyItsRolesUntilRevoked(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve("--lease", "1s") // for the lapse; if a busy machine loses the one attempt, it is retried
	secret := newToken(r, "box", "--role", "shell")
	far := holderOf(t, r, secret)
	far.Do(2, "list").Says("the token is missing or wrong")

	far.Env["ROSTRUM_NATS"], far.Env["NATS_USER"], far.Env["NATS_PASSWORD"] = addressesOf(t, r).Bus, "box", secret
	far.Command("executor", "--role", "shell,echo").Start().Exits(3).Says("may not serve role echo")
	executor := far.Executor("far", "--role", "shell")
	r.Do(0, "run", r.Write("plan.yaml", `{steps: [{id: a, run: 'echo "[$NATS_PASSWORD]"'}], output: "${{ steps.a.output }}"}`)).Prints("[]\n")

	r.Do(0, "token", "revoke", "box")
	executor.Await("the bus refuses these credentials")
	c := r.Client()
	r.Until("the executor to lapse", func() bool {
		fleet, err := c.Executors(t.Context())
		return err == nil && len(fleet) == 0
	})
	r.AwaitStep(r.Submit("steps: [{id: a, run: 'true'}]"), "a", runs.Queued)
	far.Command("executor", "--role", "shell").Start().Exits(3).Says("the bus refuses these credentials")
}

func TestKeygenMakesTheKeyThatSeals(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Do(0, "keygen", "key.pem")
	key := r.Read("key.pem")
	r.Do(2, "keygen", "key.pem").Says("never overwritten")
	if info, err := os.Stat(filepath.Join(r.Dir, "key.pem")); err != nil || info.Mode().Perm() != 0o600 || r.Read("key.pem") != key {
		t.Errorf("the key was changed, or others can read it: %v, %v", info, err)
	}
	r.Do(2, "serve", "--signing-key", "key.pem.pub").Says("keygen")
	r.Serve("--signing-key", "key.pem")
	id := r.Submit("steps: []")
	r.Do(0, "verify", id, "--public-key", "key.pem.pub")
	r.Do(0, "keygen", "other.pem")
	r.Do(1, "verify", id, "--public-key", "other.pem.pub")
}
