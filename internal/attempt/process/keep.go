package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"example.com/rostrum/internal/base/tempdir"
)

// Keep runs a runner from Command as a program that outlasts tasks, in this process's directory and with more variables.
// If it is confined, that is as for t. It returns once its group has been stopped and its output delivered.
func (r *Runner) Keep(ctx context.Context, t *Task, variables []string, stdout, stderr func([]byte)) (*os.ProcessState, error) {
	scratch, err := MakeScratch()
	if err != nil {
		return nil, fmt.Errorf("make a temporary folder: %w", err)
	}
	defer tempdir.Remove(scratch)
	confined, inherited, err := r.confine(t, scratch, io.Discard)
	if err != nil {
		return nil, err
	}
	defer confined.Close()
	env := slices.Concat(inherited, variables)
	args, err := r.args(t, scratch, env)
	if err != nil {
		return nil, err
	}
	return r.run(ctx, t, job{
		args: args, env: env, sandbox: confined,
		stdout: stdout, stderr: stderr, refused: func(reason string) { stderr([]byte("[" + reason + "]\n")) },
	})
}
