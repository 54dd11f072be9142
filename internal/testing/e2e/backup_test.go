package e2e

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const makesABlob = "steps: [{id: a, run: head -c 600000 /dev/urandom | base64}]"

// serveIn points r at an empty store, in a "folder" or a "namespace", and returns the command that serves it.
func serveIn(t *testing.T, r *rig.Rig, place string) []string {
	if place == "folder" {
		return []string{"serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0"}
	}
	r.Env["ROSTRUM_NATS"] = bustest.Start(t, 1).Config().URL
	return []string{"serve", "--listen", "127.0.0.1:0", "--assume-sync"}
}

func TestBackupOfAWorkingServerCarriesOnElsewhere(t *testing.T) {
	old := parallelRig(t)
	old.Serve("--role", "shell")
	secret, revoked := newToken(old, "ci", "--scope", "read"), newToken(old, "gone", "--scope", "read")
	old.Do(0, "token", "revoke", "gone")
	done := old.Submit(makesABlob, "--key", "done")
	old.Do(0, "watch", done)
	waiting := old.Submit(waitsForAPerson, "--key", "waiting")
	halfDone := old.Submit("steps:\n  - {id: first, run: 'true'}" + gatedStep + "    needs: first\n")
	old.AwaitLines("starts", 1)
	file := filepath.Join(old.Dir, "runs.tar.gz")
	old.Do(0, "backup", file).Shows("Wrote 3 runs")
	old.Do(2, "backup", file).Says("overwrites nothing")
	old.Do(2, "restore", file).Says("another orchestrator owns")
	lines, output := old.Do(0, "ledger", done, "--json").Stdout(), old.Do(0, "output", done, "a").Stdout()

	for _, place := range []string{"folder", "namespace"} {
		t.Run(place, func(t *testing.T) {
			r := parallelRig(t)
			serve := serveIn(t, r, place)
			if place == "namespace" {
				r.Env["ROSTRUM_NAMESPACE"] = "moved"
			}
			r.Do(0, "restore", file).Shows("Restored 3 runs")
			r.Do(2, "restore", file).Says("not empty")
			r.Write("gate", "")
			// The short lease is only to lose the attempt that was running, before any executor is there.
			server := r.Start(append(serve, "--lease", "1s")...).Await("msg=ready")
			r.AwaitEvent(halfDone, ledger.AttemptLost)
			server.Signal(syscall.SIGTERM).Exits(0)
			r.Start(serve...).Await("msg=ready")
			r.Executor("new", "--role", "shell")

			holderOf(t, r, secret).Do(0, "ledger", done, "--json").Prints(lines)
			holderOf(t, r, revoked).Do(2, "list")
			r.Do(0, "output", done, "a").Prints(output)
			if r.Submit(makesABlob, "--key", "done") != done || r.Submit(waitsForAPerson, "--key", "waiting") != waiting {
				t.Error("a key made a second run")
			}
			r.Do(0, "answer", r.AwaitQuestion(waiting).ID, "yes")
			for _, id := range []string{done, waiting, halfDone} {
				r.Do(0, "watch", id)
				r.Do(0, "verify", id).Shows("sealed")
			}
			if starts := r.Events(halfDone, ledger.StepStarted); len(starts) != 3 || starts[2].Step != "work" || starts[2].Executor != "new" {
				t.Errorf("only the unfinished step should have started again: %+v", starts)
			}
			if got := listed(r); !slices.Equal(got, []string{halfDone, waiting, done}) {
				t.Errorf("runs: %v", got)
			}
			wantActors(t, r.Events(ledger.System, ledger.SystemRestored), "system.restored admin")
		})
	}
}

// repacked is a backup in which edit has changed the files whose names have part
// in them, or by returning nil has left them out. Its checksums are right.
func repacked(t *testing.T, backup, part string, edit func([]byte) []byte) string {
	t.Helper()
	unzipped, err := gzip.NewReader(strings.NewReader(backup))
	expect.NoError(t, err)
	var out bytes.Buffer
	zipped := gzip.NewWriter(&out)
	from, to := tar.NewReader(unzipped), tar.NewWriter(zipped)
	for h, err := from.Next(); err == nil; h, err = from.Next() {
		data, _ := io.ReadAll(from)
		if strings.Contains(h.Name, part) {
			data = edit(data)
		}
		h.Size = int64(len(data))
		if data != nil {
			_ = to.WriteHeader(h)
			_, _ = to.Write(data)
		}
	}
	_, _ = to.Close(), zipped.Close()
	return out.String()
}

func TestBadBackupsAreRefusedWithNothingWritten(t *testing.T) {
	old, r := parallelRig(t), rig.New(t)
	old.Do(0, "run", old.Write("plan.yaml", makesABlob))
	id := listed(old)[0]
	old.Do(0, "backup", "runs.tar.gz") // with no server
	good := old.Read("runs.tar.gz")
	replace := func(from, to string) func([]byte) []byte {
		return func(data []byte) []byte { return bytes.Replace(data, []byte(from), []byte(to), 1) }
	}
	drop := func([]byte) []byte { return nil }
	for _, bad := range []struct{ content, says string }{
		{"steps: []", "not a file that"},
		{good[:len(good)/2], "cut short"},
		{good[:len(good)-4], "its end is damaged"},
		{repacked(t, good, "backup.json", replace(`"format":2`, `"format":3`)), "format version 3"},
		{repacked(t, good, id+"/ledger", replace("step.started", "step.skipped")), "changed"},
		{repacked(t, good, "summary.json", replace("succeeded", "failed")), "summary"},
		{repacked(t, good, "blobs/", replace("A", "B")), "is damaged"},
		{repacked(t, good, "blobs/", drop), "lacks blob"},
		{repacked(t, good, id, drop), "runs are missing"},
	} {
		r.Do(2, "restore", r.Write("bad.tar.gz", bad.content)).Says("not a usable backup", bad.says)
		if _, err := os.Stat(r.Data); err == nil {
			t.Fatalf("the data folder was made, for a backup that is %q", bad.says)
		}
	}
	r.Write("good.tar.gz", repacked(t, good, "no such file", drop))
	r.Do(0, "restore", "good.tar.gz")
	r.Do(0, "verify", id)
	old.Do(2, "restore", "runs.tar.gz").Says("not empty")
}

func TestWhatMayHaveRunSinceABackupWaitsForAPerson(t *testing.T) {
	old := parallelRig(t)
	old.Serve()
	id := old.Submit(`steps:
  - {id: free, run: echo free >> log}
  - {id: once, on_lost: fail, run: echo once >> log}
  - {id: outer, needs: [free, once], plan: {steps: [{id: inner, on_lost: ask, run: echo inner >> log}]}}`)
	file := filepath.Join(old.Dir, "runs.tar.gz")
	old.Do(0, "backup", file)

	// What is restored and backed up again, with no server between, is still in doubt.
	between := rig.New(t)
	between.Do(0, "restore", file)
	again := filepath.Join(between.Dir, "runs.tar.gz")
	between.Do(0, "backup", again)

	for place, file := range map[string]string{"folder": again, "namespace": file} {
		t.Run(place, func(t *testing.T) {
			r := parallelRig(t)
			serve := append(serveIn(t, r, place), "--role", "shell")
			r.Do(0, "restore", file)
			server := r.Start(serve...).Await("msg=ready")
			r.AwaitStep(id, "free", runs.Succeeded)
			server.Signal(syscall.SIGTERM).Exits(0)
			r.Start(serve...).Await("msg=ready")
			r.Do(0, "watch", r.Submit("steps: [{id: new, on_lost: fail, run: echo new >> log}]"))

			for _, before := range []string{"free\nnew\n", "free\nnew\nonce\n"} {
				q := r.AwaitQuestion(id)
				r.Do(0, "status", id).Shows(q.ID)
				if log := r.Read("log"); log != before || !strings.Contains(q.Text, "restored from a backup") {
					t.Errorf("the log is %q at the question %q, want %q", log, q.Text, before)
				}
				r.Do(0, "approve", q.ID)
			}
			r.Do(0, "watch", id)
			r.Do(0, "verify", id).Shows("sealed")
			r.Do(0, "ledger", id).Shows("was restored from a backup of")
			if log := r.Read("log"); log != "free\nnew\nonce\ninner\n" {
				t.Errorf("the log is %q", log)
			}
		})
	}
}
