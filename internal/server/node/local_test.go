package node

import (
	"errors"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

const question = "{inputs: {n: {type: integer}}, steps: [{id: a, ask: Well}]}"

func localConfig(folder home.Folder, run string) LocalConfig {
	return LocalConfig{Folder: folder, Run: run, Silent: func(bool) {}, Log: slog.New(slog.DiscardHandler)}
}

func join(t *testing.T, folder home.Folder) *Local {
	l, err := Join(t.Context(), localConfig(folder, runs.NewID()))
	expect.NoError(t, err)
	t.Cleanup(l.Close)
	return l
}

func submit(t *testing.T, l *Local, n any) error {
	p := expect.Must(plan.Parse("plan", []byte(question)))
	return l.Submit(t.Context(), runs.Submission{Plan: runs.Source(question), Inputs: runs.Inputs{"n": n}}, p)
}

func TestALocalRunIsTheSameWhoeverOwnsTheFolder(t *testing.T) {
	ctx, folder := t.Context(), home.Folder(t.TempDir())
	for _, l := range []*Local{join(t, folder), join(t, folder)} {
		if err := submit(t, l, "one"); !Refused(err) {
			t.Fatalf("an input of the wrong type gives %v", err)
		}
		expect.NoError(t, submit(t, l, 1))
		expect.NoError(t, submit(t, l, 1)) // as if the answer were lost
		l.Interrupt(ctx)
		if run, err := l.Client.Outline(ctx, l.cfg.Run); err != nil || run.Status != runs.Paused || run.Cause != runs.CauseInterrupted {
			t.Errorf("got %+v, %v", run, err)
		}
		if lines := expect.Must(l.Client.Ledger(ctx, l.cfg.Run)); len(lines) != 3 {
			t.Errorf("the ledger is %s", lines)
		}
	}
}

func TestOneProcessDoesARun(t *testing.T) {
	folder := home.Folder(t.TempDir())
	if _, err := Join(t.Context(), localConfig(folder, join(t, folder).cfg.Run)); !errors.Is(err, home.ErrRunning) {
		t.Errorf("got %v", err)
	}
}

func TestLocalCallsNeedTheFoldersToken(t *testing.T) {
	l := join(t, home.Folder(t.TempDir()))
	expect.NoError(t, submit(t, l, 1))
	named := expect.Must(l.Client.CreateToken(t.Context(), runs.Token{Name: "ann", Scopes: []string{runs.ScopeRead}}))
	for _, token := range []string{"", named.Secret} {
		_, err := localCall{Do: doInterrupt, Run: l.cfg.Run}.send(t.Context(), http.DefaultClient, l.node.Load().Owner.API, token)
		if run := expect.Must(l.Client.Outline(t.Context(), l.cfg.Run)); err == nil || run.Status != runs.Running {
			t.Errorf("the run is %s, after %v", run.Status, err)
		}
	}
}

func TestALocalRunFailsIfItCannotTakeOver(t *testing.T) {
	folder := home.Folder(t.TempDir())
	owner, other := join(t, folder), join(t, folder)
	expect.NoError(t, os.WriteFile(filepath.Join(string(folder), "signing-key.pem"), []byte("not a key"), 0o600))
	owner.Close()
	if err := submit(t, other, 1); err == nil || !strings.Contains(err.Error(), "signing-key.pem") {
		t.Errorf("got %v", err)
	}
}
