package cli

import (
	"log/slog"
	"os"

	"github.com/spf13/pflag"
)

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
