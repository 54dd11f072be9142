package executor_test

import (
	"context"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

func TestAHandlersErrorIsHandedBackOnlyIfItsExecutorHasLostAFolder(t *testing.T) {
	temp := filepath.Join(t.TempDir(), "tmp")
	expect.NoError(t, os.Mkdir(temp, 0o700))
	t.Setenv("TMPDIR", temp)
	fleet := serve(t, func(_ context.Context, t *executor.Task[any]) (string, error) {
		return os.MkdirTemp(t.Prompt, "")
	})
	if run := fleet.Run(oneStep("prompt: /no/such/folder"), nil); run.Status != runs.Failed || run.Steps[0].Attempts != 1 {
		t.Fatalf("with a folder that the step names, the run is %+v", run)
	}

	ctx, c := t.Context(), fleet.Client
	expect.NoError(t, os.Remove(temp))
	run := expect.Must(c.Submit(ctx, client.Submission{Plan: []byte(oneStep("retries: 0"))}))
	expect.Until(t, "the executor is sick", func() bool { return expect.Must(c.Executors(ctx))[0].Sick != "" })
	expect.NoError(t, os.Mkdir(temp, 0o700))
	if run = expect.Must(c.Wait(ctx, run.ID)); run.Status != runs.Succeeded || run.Steps[0].Attempts != 2 {
		t.Errorf("with the executor's own folder, the run is %+v", run)
	}
}

func TestAHandlerThatNeedsNoTemporaryFolderWorksWithoutOne(t *testing.T) {
	t.Setenv("TMPDIR", filepath.Join(t.TempDir(), "none"))
	fleet := serve(t, func(context.Context, *executor.Task[any]) ([]byte, error) { return os.ReadFile("/no/such/file") })
	if run := fleet.Run(oneStep("retries: 1"), nil); run.Status != runs.Failed || run.Steps[0].Attempts != 2 {
		t.Errorf("run = %+v", run)
	}
}

func TestAStartThatFailsAtTheLastDescriptorCostsNoRetry(t *testing.T) {
	t.Parallel()
	for op, want := range map[string]runs.Status{"fork/exec": runs.Succeeded, "read": runs.Failed} {
		tries := 0
		fleet := serve(t, func(context.Context, *executor.Task[any]) (any, error) {
			if tries++; tries == 1 {
				return nil, &os.PathError{Op: op, Path: "/bin/sh", Err: syscall.EBADF}
			}
			return nil, nil
		}, func(r *taskstate.Role) { r.Needs = taskstate.Processes })
		expect.Equal(t, fleet.Run(oneStep("retries: 0"), nil).Status, want)
	}
}
