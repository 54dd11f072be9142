// Package cli is what the two programs share: exit statuses, signals, logging,
// reading users' files and setting up an executor's roles.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/base/version"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/telemetry"
)

// Exit statuses.
const (
	ExitFailed      = 1 // the run failed or was cancelled, or verification failed
	ExitRefused     = 2 // bad usage, a bad plan or a refused request
	ExitOperational = 3
	ExitPaused      = 4
	ExitInterrupted = 130
)

// Exit is an error with its exit status. If Err is nil, all has been said already.
type Exit struct {
	Status int
	Err    error
}

func (e Exit) Error() string {
	if e.Err == nil {
		return fmt.Sprintf("exit status %d", e.Status)
	}
	return e.Err.Error()
}

func (e Exit) Unwrap() error { return e.Err }

// Refuse is an error of the user's making.
func Refuse(format string, args ...any) error { return Exit{ExitRefused, fmt.Errorf(format, args...)} }

// Main runs a command and returns its exit status. The first SIGINT or SIGTERM
// ends the command's context, and a second kills the process.
func Main(root *cobra.Command) int {
	paceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	defer telemetry.StartTraces("rostrum-" + root.Name())()

	root.Version = version.String()
	root.SetVersionTemplate(fmt.Sprintf("{{.Name}} {{.Version}} (Rostrum, format %d)\n", pack.Version))
	root.Flags().Bool("version", false, "print the version") // or cobra would take -v for good
	if len(os.Args) == 2 && os.Args[1] == surfaceCommand {
		printSurface(os.Stdout, root)
		return 0
	}
	root.SilenceErrors, root.SilenceUsage = true, true
	parsed := false
	root.PersistentPreRun = func(*cobra.Command, []string) { parsed = true }
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !parsed {
		err = Refuse("%w\nUsage: %s\nSee `%s --help`.", explainUsage(cmd, os.Args[1:], err), cmd.UseLine(), cmd.CommandPath())
	}
	status := statusOf(ctx, err)
	if faults, ok := errors.AsType[document.Faults](err); ok {
		fmt.Fprintln(os.Stderr, Printable(faults.Error()))
	} else if exit, ok := errors.AsType[Exit](err); ok && exit.Err != nil || !ok && status != ExitInterrupted {
		fmt.Fprintf(os.Stderr, "%s: %s\n", root.Name(), Printable(err.Error()))
	}
	return status
}

func statusOf(ctx context.Context, err error) int {
	if exit, ok := errors.AsType[Exit](err); ok {
		return exit.Status
	}
	problem, isProblem := errors.AsType[*client.Error](err)
	_, isFaults := errors.AsType[document.Faults](err)
	switch {
	case isFaults, errors.Is(err, home.ErrOwned), isProblem && problem.Status < http.StatusInternalServerError:
		return ExitRefused
	case ctx.Err() != nil:
		return ExitInterrupted
	}
	return ExitOperational
}

// Logger writes to standard error.
func Logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}

var stdinTaken atomic.Bool

// ReadFile reads a user's file, or standard input for "-". It stops just past
// limit, which leaves the reader of the content to refuse it by name.
func ReadFile(path string, limit int64) ([]byte, error) {
	if path == "-" && stdinTaken.Swap(true) {
		return nil, Refuse("standard input can be read only once; give - for one file, and name the others")
	}
	file := os.Stdin
	var err error
	if path != "-" {
		if file, err = os.Open(path); err == nil {
			defer file.Close()
		}
	}
	var data []byte
	if err == nil {
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, Refuse("can't read %s: %w%s", path, cause.Err, advisePath(path))
	}
	return data, err
}
