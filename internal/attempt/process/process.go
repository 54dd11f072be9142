// Package process runs tasks as child processes: the scripts of run steps, and
// handlers written in any language. No process outlives its attempt, or the
// executor, unless it leaves its process group.
package process

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/tempdir"
	"example.com/rostrum/internal/telemetry/probe"
	"example.com/rostrum/ledger"
)

// Task is a task whose input stays raw JSON.
type Task = executor.Task[json.RawMessage]

// Runner starts a process for each task.
type Runner struct {
	inherited []string
	listed    []string      // secret variables that even a review of an agent's work inherits
	program   string        // a command's path
	grace     time.Duration // as in job

	sandbox     *sandbox.Sandbox
	onlyReviews bool // only reviews of an agent's work are confined

	// args returns the arguments of the shell that will have env. It may leave files in scratch.
	args func(t *Task, scratch string, env []string) ([]string, error)
}

// Shell returns the runner of run steps and run reviews. Scripts inherit this
// process's environment as it is now, less credentials and the variables named
// in withhold. A confined review of an agent's work inherits no secret variable
// but those in listed.
func Shell(withhold []string, listed ...string) *Runner {
	return &Runner{inherited: inherit(withhold), listed: listed, args: scriptArgs}
}

// Command returns a runner that starts argv, in the environment that Shell
// gives. It is an error if the program can't be found now.
func Command(argv, withhold []string) (*Runner, error) {
	if err := FindProgram(argv); err != nil {
		return nil, err
	}
	// Tasks may run in other directories than the one where it was found.
	if program, err := filepath.Abs(argv[0]); err == nil && strings.Contains(argv[0], "/") {
		argv = append([]string{program}, argv[1:]...)
	}
	args := execArgs(argv)
	program, _ := exec.LookPath(argv[0])
	return &Runner{inherited: inherit(withhold), program: program, args: func(*Task, string, []string) ([]string, error) { return args, nil }}, nil
}

// FindProgram reports whether argv can be run from this process's directory.
func FindProgram(argv []string) error {
	if len(argv) == 0 {
		return errors.New("the command is empty: name a program")
	}
	if _, err := exec.LookPath(argv[0]); err != nil && !errors.Is(err, exec.ErrDot) {
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, os.ErrNotExist) {
			return fmt.Errorf("command %q not found: install it on PATH, or give its path", argv[0])
		}
		return fmt.Errorf("command %q can't be run (%w): name an executable file, or put its interpreter first", argv[0], errors.Unwrap(err))
	}
	return nil
}

func execArgs(argv []string) []string {
	return append([]string{"-c", awaitStart + `exec "$@"`, "sh"}, argv...)
}

// Handle carries out t in a process group of its own, and returns once that
// group has been stopped: at most a little over 3 s after ctx ends.
func (r *Runner) Handle(ctx context.Context, t *Task) (json.RawMessage, error) {
	return r.attempt(ctx, t, t)
}

// recorder takes what an attempt produces besides its result.
type recorder interface {
	Log() io.Writer
	Progress()
	AddUsage(ledger.Usage)
}

func (r *Runner) attempt(ctx context.Context, t *Task, rec recorder) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	stdin, err := jsonv.Marshal(t)
	if err != nil {
		return nil, executor.Permanent(fmt.Errorf("encode the task: %w", err))
	}
	scratch, err := MakeScratch()
	if err != nil {
		return nil, fmt.Errorf("make a folder for $ROSTRUM_RESULT: %w", err)
	}
	defer tempdir.Remove(scratch)
	resultFile := filepath.Join(scratch, "result.json")
	confined, inherited, err := r.confine(t, scratch, rec.Log())
	if err != nil {
		return nil, err
	}
	defer confined.Close()
	env, err := environment(slices.Concat(inherited, probe.Environment(ctx)), t, resultFile)
	if err != nil {
		return nil, executor.Permanent(err)
	}
	args, err := r.args(t, scratch, env)
	if err != nil {
		return nil, err
	}

	running, stop := context.WithCancel(ctx)
	defer stop()
	printed := newCapture(t, rec, stop)
	state, err := r.run(running, t, job{
		args: args, env: env, dir: t.Dir(), sandbox: confined, stdin: stdin,
		stdout: printed.stdout, stderr: printed.stderr, refused: printed.note,
	})
	printed.finish()
	// What a script spent counts however it ended.
	written, unreadable := readResult(resultFile)
	rec.AddUsage(written.usage)
	if errors.Is(err, syscall.E2BIG) {
		return nil, executor.Permanent(tooLargeForExec(env))
	}
	if err != nil {
		return nil, err
	}
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case printed.overflowed:
		return nil, executor.Permanent(fmt.Errorf("standard output is %w", jsonv.ErrTooLarge))
	case unreadable != nil:
		err = permanentIfTooLarge(fmt.Errorf("$ROSTRUM_RESULT: %w", unreadable))
		if !state.Success() {
			err = fmt.Errorf("%w (after %w)", err, printed.failure(state))
		}
		return nil, err
	case written.output != nil || written.err != nil:
		return written.output, written.err
	}
	return printed.outcome(state)
}

// MakeScratch makes a temporary folder. Its path is absolute, and so still holds after a script's cd.
func MakeScratch() (string, error) {
	temp, err := filepath.Abs(os.TempDir())
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(temp, "rostrum-task-")
}

func permanentIfTooLarge(err error) error {
	if errors.Is(err, jsonv.ErrTooLarge) {
		return executor.Permanent(err)
	}
	return err
}
