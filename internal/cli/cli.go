// Package cli is what every command of both programs needs: signals, exit statuses,
// advice on bad usage, the log, reading users' files, and making text safe for a terminal.
package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"syscall"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/base/version"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/telemetry"
	"example.com/rostrum/runs"
)

// Exit statuses.
const (
	ExitFailed      = 1 // the run failed or was cancelled, or verification failed
	ExitRefused     = 2 // bad usage, a bad plan or a refused request
	ExitOperational = 3
	ExitPaused      = 4
	ExitInterrupted = 130
)

// Exit is an error with its exit status. If Err is nil, nothing more is printed.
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

// Refuse returns an error that is the user's to correct.
func Refuse(format string, args ...any) error { return Exit{ExitRefused, fmt.Errorf(format, args...)} }

// Root makes cmd the root command of a program, with --version.
func Root(cmd *cobra.Command) *cobra.Command {
	cmd.Version = version.String()
	cmd.SetVersionTemplate(fmt.Sprintf("{{.Name}} {{.Version}} (Rostrum, format %d)\n", pack.Version))
	cmd.Flags().Bool("version", false, "print the version") // cobra's own flag would take -v too
	return cmd
}

// Main runs a command and returns its exit status. The first SIGINT or SIGTERM
// ends the command's context, and a second kills the process.
func Main(root *cobra.Command) int {
	paceCollector()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	defer telemetry.StartTraces("rostrum-" + root.Name())()

	root.SilenceErrors, root.SilenceUsage = true, true
	root.SetArgs(withNegativeValue(root, os.Args[1:]))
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
	problem, isProblem := errors.AsType[*runs.Problem](err)
	_, isFaults := errors.AsType[document.Faults](err)
	switch {
	case isFaults, errors.Is(err, home.ErrOwned), isProblem && problem.Status < http.StatusInternalServerError:
		return ExitRefused
	case ctx.Err() != nil:
		return ExitInterrupted
	}
	return ExitOperational
}

// Unverified is the error of a ledger or a backup that fails its check.
func Unverified(err error) error {
	return Exit{Status: ExitFailed, Err: fmt.Errorf("verification failed: %w", err)}
}

// paceCollector lets the heap grow by half, or by 32 MiB if that is more, between
// collections. No one GOGC does as well: Go's default costs a small heap about a tenth
// more CPU time, and a higher one lets a large heap waste hundreds of megabytes. GOGC overrides this.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const room, smallest = 32 << 20, 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(50, int(100*room/max(smallest, live[0].Value.Uint64()))))
	// This object is garbage at once, so the next collection calls back.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}

// LogFlags describe the log of a long-running program.
type LogFlags struct{ format, level string }

// Add adds the flags.
func (f *LogFlags) Add(flags *pflag.FlagSet) {
	flags.StringVar(&f.format, "log-format", "text", "write the log as `FORMAT`: text or json")
	flags.StringVar(&f.level, "log-level", "info", "the least `LEVEL` to log: debug, info, warn or error")
}

// JSON reports whether the log is for a program to read.
func (f *LogFlags) JSON() bool { return f.format == "json" }

// Logger writes to standard error. It also becomes the default, so that no library writes in another format.
func (f *LogFlags) Logger() (*slog.Logger, error) {
	var level slog.Level
	if level.UnmarshalText([]byte(f.level)) != nil {
		return nil, Refuse("--log-level takes debug, info, warn or error, not %q", f.level)
	}
	log := Logger(level)
	switch f.format {
	case "text":
	case "json":
		log = slog.New(slog.NewJSONHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
	default:
		return nil, Refuse("--log-format takes text or json, not %q", f.format)
	}
	slog.SetDefault(log)
	return log, nil
}

// Logger writes to standard error.
func Logger(level slog.Level) *slog.Logger {
	return slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: level}))
}
