//go:build slow

package e2e

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/runs"
)

// smallDisk is a file system of 32 MiB that holds a rig's data folder.
type smallDisk struct {
	t   *testing.T
	dir string
}

func onSmallDisk(t *testing.T) (*rig.Rig, smallDisk) {
	t.Helper()
	disk := smallDisk{t, t.TempDir()}
	optional.Need(t, "the right to mount a tmpfs", syscall.Mount("tmpfs", disk.dir, "tmpfs", 0, "size=32m"))
	t.Cleanup(func() { _ = syscall.Unmount(disk.dir, syscall.MNT_DETACH) })
	r := rig.New(t)
	r.Data = filepath.Join(disk.dir, "data")
	r.Env["ROSTRUM_DATA"] = r.Data
	return r, disk
}

// fill has another file take all the space but for spare bytes. It never takes
// those, even for a moment: one failed write stops the server until its reserve is free.
func (d smallDisk) fill(spare int64) {
	d.t.Helper()
	file, err := os.OpenFile(filepath.Join(d.dir, "filler"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	expect.NoError(d.t, err)
	defer file.Close()
	var stat syscall.Statfs_t
	expect.NoError(d.t, syscall.Statfs(d.dir, &stat))
	size := int64(stat.Bavail)*stat.Bsize - spare
	if spare == 0 {
		size += 1 << 20 // in case a file shrinks meanwhile
	}
	if _, err := file.Write(make([]byte, size)); err != nil && (spare > 0 || !errors.Is(err, syscall.ENOSPC)) {
		d.t.Fatal(err)
	}
}

func (d smallDisk) free() {
	d.t.Helper()
	expect.NoError(d.t, os.Remove(filepath.Join(d.dir, "filler")))
}

// wordyGated reports more than the last page of any file has room for.
const wordyGated = `
steps:
  - id: work
    run: |
      echo $$ >> starts
      until [ -e gate ]; do sleep 0.05; done
      head -c $SIZE /dev/zero | tr '\0' x
    env: {SIZE: "${{ inputs.size }}"}
  - {id: next, needs: work, run: echo next}
inputs: {size: {type: integer, default: 20000}}
`

func TestNearlyFullDiskRefusesNewWorkAndTakesReports(t *testing.T) {
	t.Parallel()
	r, disk := onSmallDisk(t)
	r.Serve("--role", "shell")
	old, live := r.Submit("steps: []"), r.Submit(wordyGated)
	r.AwaitLines("starts", 1)
	disk.fill(1 << 20)

	r.Do(3, "submit", r.Write("plan.yaml", "steps: []")).Says("the disk is full", "orchestrator prune")
	r.Write("gate", "")
	r.AwaitStep(live, "work", runs.Succeeded)
	r.Do(0, "prune", old).Prints(old + "\n")
	r.Do(0, "status", live).Shows("next shell queued")
	if run, err := r.Client().Outline(t.Context(), live); err != nil || run.Cause != runs.CauseDiskFull {
		t.Errorf("the run that is held up: %+v, %v", run, err)
	}

	disk.free()
	r.Do(0, "watch", live)
	r.Do(0, "submit", "plan.yaml", "--wait")
}

func TestServerOutlastsAFullDisk(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]string{"in the journal": "20000", "in a blob": "700000"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r, disk := onSmallDisk(t)
			server := r.Serve()
			r.Executor("worker", "--role", "shell")
			done, live := r.Submit("steps: []", "--key", "k"), r.Submit(wordyGated, "-i", "size="+size)
			r.AwaitLines("starts", 1)
			disk.fill(0)
			r.Write("gate", "")
			server.Await("no space left")
			r.Do(3, "submit", r.Write("plan.yaml", "steps: []")).Says("the disk is full")

			disk.free()
			c := r.Client()
			r.Until("the run to succeed", func() bool {
				run, err := c.Outline(t.Context(), live)
				return err == nil && run.Status == runs.Succeeded
			})
			r.WantAttempts(live, "step.started work 1 worker", "step.succeeded work 1", "step.started next 1 worker", "step.succeeded next 1")
			server.Kill()
			r.Do(0, "submit", "plan.yaml", "--key", "k").Prints(done + "\n")
			for _, id := range []string{done, live} {
				r.Do(0, "verify", id).Shows("sealed")
			}
		})
	}
}

func TestUpkeepDoesNotHangWhenOnlyArchivingLacksSpace(t *testing.T) {
	t.Parallel()
	r, disk := onSmallDisk(t)
	server := r.Serve()
	old, wordy := r.Submit("steps: []"), r.Submit("description: "+strings.Repeat("x", 20000)+"\n"+waitsForAPerson)
	disk.fill(0)
	// The few lines of a cancel fit in the journal's last page, but the whole run needs new ones in HISTORY.
	r.Start("cancel", wordy)
	server.Await("no space left")
	for _, command := range []*rig.Process{r.Start("prune", old), r.Start("backup", "runs.tar.gz")} {
		command.Exits(3).Says("the disk is full")
	}

	disk.free()
	c := r.Client()
	r.Until("a backup", func() bool { return c.Backup(t.Context(), io.Discard) == nil })
	r.Do(0, "verify", wordy).Shows("sealed")
}

func TestStartsOnAFullDiskSayWhyAndLoseNothing(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			r, disk := onSmallDisk(t)
			server := r.Serve()
			r.Executor("worker", "--role", "shell")
			done, live := r.Submit("steps: []"), r.Submit(wordyGated)
			r.AwaitLines("starts", 1)
			disk.fill(0)
			r.Write("gate", "")
			server.Await("the journal is not taking commits")
			r.Do(3, "pause", live).Says("the disk is full")
			if signal == syscall.SIGKILL {
				server.Kill()
			} else {
				server.Signal(signal).Exits(0)
			}

			// A server either gives up or waits, by whether its first writes fit in the pages that it has.
			disk.fill(0)
			second := r.Start("serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0").Await("the disk is full")
			_ = second.Cmd.Process.Kill()
			r.Until("the folder to be free", func() bool { _, owned, _ := home.Folder(r.Data).Owner(); return !owned })
			disk.fill(0)
			r.Do(3, "submit", r.Write("plan.yaml", "steps: []")).Says("the disk is full")

			disk.free()
			r.Serve()
			r.Do(0, "watch", live)
			r.WantAttempts(live, "step.started work 1 worker", "step.succeeded work 1", "step.started next 1 worker", "step.succeeded next 1")
			if got := listed(r); !slices.Equal(got, []string{live, done}) {
				t.Errorf("runs: %v", got)
			}
			for _, id := range []string{done, live, "@system"} {
				r.Do(0, "verify", id)
			}
		})
	}
}

func TestRestoreThatRunsOutOfSpaceIsRepeated(t *testing.T) {
	t.Parallel()
	r, disk := onSmallDisk(t)
	old := rig.New(t)
	old.Do(0, "run", old.Write("plan.yaml", makesABlob))
	file := filepath.Join(old.Dir, "runs.tar.gz")
	old.Do(0, "backup", file)

	disk.fill(700 << 10)
	r.Do(3, "restore", file).Says("the disk is full")
	disk.free()
	r.Do(3, "list").Says("if a restore was interrupted, run it again")
	r.Do(0, "restore", file)
	r.Do(0, "verify", listed(old)[0]).Shows("1 blob")
}
