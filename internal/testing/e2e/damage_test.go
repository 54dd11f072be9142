package e2e

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const wayOut = "`orchestrator salvage --to DIR`"

// lastBlock is the newest file of a stream, under a NATS server's folder.
func lastBlock(store, stream string) string {
	return slices.Max(expect.Must(filepath.Glob(filepath.Join(store, "jetstream", "*", "streams", "*_"+stream, "msgs", "*.blk"))))
}

// flipIn flips a bit where a file last has some text.
func flipIn(t *testing.T, path, text string) {
	t.Helper()
	content := expect.Must(os.ReadFile(path))
	at := bytes.LastIndex(content, []byte(text))
	if at < 0 {
		t.Fatalf("%s lacks %s", path, text)
	}
	content[at+len(text)-1] ^= 4
	expect.NoError(t, os.WriteFile(path, content, 0o600))
}

func TestSalvageRepeatsNothingUnasked(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve("--role", "shell")
	secret := newToken(r, "ci", "--scope", "read")
	done := r.Submit(makesABlob)
	r.Do(0, "watch", done)
	id := r.Submit(`steps:
  - {id: go, ask: 'Pay?'}
  - {id: pay, needs: go, on_lost: ask, run: echo paid >> log}
  - {id: ship, needs: pay, ask: 'Ship?'}`)
	r.Do(0, "answer", r.AwaitQuestion(id).ID, "yes")
	r.AwaitStep(id, "pay", runs.Succeeded)
	later := r.Submit("steps: []")
	key := r.Do(0, "public-key").Stdout()
	saved := filepath.Join(r.Dir, "saved")
	r.Do(2, "salvage", "--to", saved).Says("is in use")
	server.Kill()
	flipIn(t, lastBlock(filepath.Join(r.Data, "store"), "JOURNAL"), id+`","type":"step.started"`)

	r.Do(3, "serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Says(wayOut, "JOURNAL", "damaged between bytes")
	r.Do(3, "verify", id).Says(wayOut)
	r.Do(2, "salvage").Says("--to DIR")
	r.Do(2, "salvage", "--to", r.Dir).Says("not an empty folder")
	r.Do(2, "salvage", "--to", filepath.Join(r.Data, "new", "saved")).Says("lies within")
	r.Do(2, "salvage", "--to", saved, "--data", filepath.Join(r.Dir, "none")).Says("there is no data folder")
	r.Do(1, "salvage", "--to", saved).Shows("the journal lacks record", id+": its events after the first", "Copied 3 runs")
	report := rig.JSON[node.Salvaged](r.Do(1, "salvage", "--to", saved+"2", "--json"))
	expect.Equal(t, report.Paused, []string{id})

	r.Data, r.Env["ROSTRUM_DATA"] = saved, saved
	r.Serve("--role", "shell")
	r.Do(0, "public-key").Prints(key)
	r.Do(0, "verify", later).Shows("sealed")
	r.Do(0, "verify", done).Shows("sealed")
	holderOf(t, r, secret).Do(0, "status", id).Shows("paused", "salvaged")
	r.Do(0, "resume", id)
	q := r.AwaitQuestion(id)
	expect.Has(t, q.Text, "step pay may have run")
	expect.Equal(t, r.Read("log"), "paid\n")
	r.Do(0, "approve", q.ID)
	r.AwaitStep(id, "pay", runs.Succeeded)
	r.Do(0, "answer", r.AwaitQuestion(id).ID, "yes")
	r.Do(0, "watch", id)
	r.Do(0, "verify", id).Shows("sealed")
}

func TestSalvageOfASoundFolderLosesNothing(t *testing.T) {
	r := parallelRig(t)
	r.Do(0, "run", r.Write("plan.yaml", makesABlob))
	r.Do(0, "salvage", "--to", "saved").Shows("Copied 1 run")
	r.Do(0, "verify", "@latest", "--data", "saved").Shows("sealed")
}

func TestSalvageKeepsTokensThatChangedAfterTheDamage(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	revoked := newToken(r, "revoked", "--scope", "read")
	lost := newToken(r, "lost", "--scope", "read")
	later := newToken(r, "later", "--scope", "read")
	r.Do(0, "token", "revoke", "revoked")
	server.Kill()
	flipIn(t, lastBlock(filepath.Join(r.Data, "store"), "JOURNAL"), `"name":"lost`)
	r.Data = filepath.Join(r.Dir, "saved")
	r.Do(1, "salvage", "--to", r.Data).Shows(ledger.System+": its events after", "orchestrator token list")
	r.Env["ROSTRUM_DATA"] = r.Data
	r.Serve()
	holderOf(t, r, later).Do(0, "list")
	holderOf(t, r, revoked).Do(2, "list")
	holderOf(t, r, lost).Do(2, "list")
}

func TestSalvagedParentTakesTheResultOfAChildThatHadEnded(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	id := r.Submit("steps: [{id: outer, plan: {steps: [{id: inner, ask: 'One?'}]}}, {id: last, needs: outer, ask: 'Two?'}]")
	r.Do(0, "answer", r.AwaitQuestion(id).ID, "yes")
	r.Do(0, "prune", "--older-than", "1h", "--dry-run") // which waits for the child to be archived
	server.Kill()
	flipIn(t, lastBlock(filepath.Join(r.Data, "store"), "JOURNAL"), `"child.ended"`)
	r.Do(1, "salvage", "--to", "saved")
	r.Do(0, "status", id, "--data", "saved").Shows("paused", "outer succeeded")
}

func TestAnExternalBusThatHasLostRecordsIsRefused(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(t *testing.T, store string){
		"HISTORY lacks": func(t *testing.T, store string) { expect.NoError(t, os.Remove(lastBlock(store, "HISTORY"))) },
		"BLOBS ends at record 0": func(t *testing.T, store string) {
			expect.NoError(t, os.RemoveAll(filepath.Dir(filepath.Dir(lastBlock(store, "BLOBS")))))
		},
		"but reaches": func(t *testing.T, store string) { flipIn(t, lastBlock(store, "JOURNAL"), "writer") },
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t)
			nats := r.NATS(rig.SyncAlways)
			serve := func() []string {
				return []string{"serve", "--listen", "127.0.0.1:0", "--assume-sync", "--nats", nats.URL()}
			}
			server := r.Start(serve()...).Await("msg=ready")
			r.Submit("{inputs: {text: {type: string}}, steps: []}", "-i", "text="+strings.Repeat("x", 70000))
			waiting := r.Submit(waitsForAPerson)
			newToken(r, "last", "--scope", "read")
			server.Signal(syscall.SIGTERM).Exits(0)
			nats.Process().Signal(syscall.SIGINT).Exits(0)
			spoil(t, nats.Store)
			nats.Start()
			r.Until("NATS to be ready", nats.Healthy)
			r.Do(3, serve()...).Says(wayOut, name)

			status, ended := 0, false
			salvage := r.Start("salvage", "--nats", nats.URL(), "--to", "saved")
			r.Until("the salvage to end", func() bool { status, ended = salvage.Ended(); return ended })
			expect.Equal(t, status < 2, true)
			r.Do(0, "status", waiting, "--data", "saved").Shows("paused")
		})
	}
}

func TestASummaryThatAnExternalBusCannotReadIsNoUnknownRun(t *testing.T) {
	r := parallelRig(t)
	nats := r.NATS(rig.SyncAlways)
	serve := func() *rig.Process {
		return r.Start("serve", "--listen", "127.0.0.1:0", "--assume-sync", "--nats", nats.URL()).Await("msg=ready")
	}
	server := serve()
	id, other := r.Submit("{name: first-of-two, steps: []}"), r.Submit("steps: []")
	server.Signal(syscall.SIGTERM).Exits(0)
	nats.Process().Signal(syscall.SIGINT).Exits(0)
	flipIn(t, lastBlock(nats.Store, "SUMMARIES"), "first-of-two")
	nats.Start()
	r.Until("NATS to be ready", nats.Healthy)
	serve()
	r.Do(3, "status", id).Says(wayOut)
	r.Do(3, "list").Says(wayOut)
	r.Do(0, "verify", other)
}

func TestKillsDuringPrunesAndTrimsAreNoDamage(t *testing.T) {
	r := parallelRig(t)
	for round := range optional.Seeds / 10 {
		server, c := r.Serve(), r.Client()
		ctx, stop := context.WithCancel(t.Context())
		var load sync.WaitGroup
		var submitted atomic.Int64
		for worker := range 2 {
			load.Go(func() {
				for i := 0; ctx.Err() == nil; i++ {
					_, _ = c.Submit(ctx, client.Submission{
						Plan: runs.Source("{inputs: {text: {type: string}}, steps: []}"), Key: fmt.Sprint(round, worker, i),
						Inputs: runs.Inputs{"text": strings.Repeat("x", []int{10, 60000, 3 << 20}[i%3])},
					})
					submitted.Add(1)
				}
			})
		}
		load.Go(func() {
			for ctx.Err() == nil {
				_, _ = c.Prune(ctx, client.PruneOptions{OlderThan: 1})
			}
		})
		r.Until("some runs", func() bool { return submitted.Load() > int64(4+round%12) })
		server.Kill()
		stop()
		load.Wait()
	}
	r.Do(0, "backup", "runs.tar.gz")
}

func TestARunWhosePlanIsDamagedKeepsItsKey(t *testing.T) {
	r := parallelRig(t)
	server := r.Serve()
	plan := "{description: " + strings.Repeat("x", 70000) + "-the-end, steps: [{id: a, ask: 'Well?'}]}"
	id := r.Submit(plan, "--key", "once")
	r.Write("large", strings.Repeat("y", 9<<20)) // which leaves the plan in a file that no start reads
	r.Submit("{inputs: {text: {type: string}}, steps: []}", "--input-file", "text=large")
	server.Signal(syscall.SIGTERM).Exits(0)
	flipIn(t, filepath.Join(filepath.Dir(lastBlock(filepath.Join(r.Data, "store"), "BLOBS")), "1.blk"), "-the-end")
	r.Serve()
	r.Do(0, "status", id).Shows("set aside", wayOut)
	expect.Equal(t, r.Submit(plan, "--key", "once"), id)
}
