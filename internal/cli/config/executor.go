package config

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/pflag"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/cli"
)

// ExecutorFlags describe an executor, on its own or inside the orchestrator.
type ExecutorFlags struct {
	RolesFile string
	Roles     []string
	Slots     int
	Drain     time.Duration

	// command has the other flags too, some of which name files of credentials.
	command *pflag.FlagSet
}

// AddLocal adds the flags of a local run's executor, whose roles follow from the plan.
func (f *ExecutorFlags) AddLocal(flags *pflag.FlagSet) {
	flags.StringVar(&f.RolesFile, "roles", "", "a roles `FILE`")
	flags.IntVar(&f.Slots, "slots", 16, "how many tasks to run at once")
}

// Add adds the flags of a long-running executor.
func (f *ExecutorFlags) Add(flags *pflag.FlagSet) {
	f.AddLocal(flags)
	f.command = flags
	flags.StringSliceVar(&f.Roles, "role", nil, "serve the role `NAME`, built in or from the file; repeatable (default: all in the file)")
	flags.DurationVar(&f.Drain, "drain", 30*time.Second, "how long running tasks get to finish after SIGTERM")
}

// Apply checks the flags, and sets them in cfg.
func (f *ExecutorFlags) Apply(cfg executor.Config) (executor.Config, error) {
	switch {
	case f.Slots < 1:
		return cfg, cli.Refuse("--slots must be at least 1, not %d", f.Slots)
	case f.Drain < 0:
		return cfg, cli.Refuse("--drain can't be negative")
	}
	cfg.Slots, cfg.Drain = f.Slots, cmp.Or(f.Drain, -1)
	return cfg, nil
}

// Executor returns the executor that the flags describe, with its workers started.
func (f *ExecutorFlags) Executor(ctx context.Context, cfg executor.Config) (*executor.Executor, error) {
	cfg, err := f.Apply(cfg)
	if err != nil {
		return nil, err
	}
	defined, err := LoadRoles(f.RolesFile)
	if err != nil {
		return nil, err
	}
	ex, err := defined.newExecutor(cfg, f.Roles, f.credentials(), nil)
	if err != nil {
		return nil, err
	}
	return ex, Prepare(ctx, ex)
}

// credentials lists the files of private keys that the command line names.
func (f *ExecutorFlags) credentials() (files []string) {
	for _, name := range []string{"creds", "nkey", "tlskey", "work-creds", "work-nkey", "listen-key", "signing-key"} {
		if flag := f.command.Lookup(name); flag != nil {
			files = append(files, flag.Value.String())
		}
	}
	return files
}
