package orchestrator

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
)

// age is a flag's duration, which may be in days as in a plan.
type age time.Duration

func (a *age) Type() string { return "duration" }

func (a *age) String() string {
	if *a == 0 {
		return ""
	}
	return plan.Duration(*a).String()
}

func (a *age) Set(text string) error {
	if (*plan.Duration)(a).UnmarshalText([]byte(text)) != nil || *a == 0 {
		return errors.New("it must be a positive duration with a unit, such as 30d or 12h")
	}
	return nil
}

func (a *app) pruneCommand() *cobra.Command {
	var opts client.PruneOptions
	cmd := &cobra.Command{
		Use:   "prune [RUN]...",
		Short: "Remove finished runs for good, with their blobs",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if opts.Runs = args; (len(args) > 0) == (opts.OlderThan > 0) {
				return cli.Refuse("name the runs to remove, or else give --older-than, such as --older-than 30d")
			}
			ids, err := order(ctx, a, func(s *session) ([]string, error) { return s.Prune(ctx, opts) })
			if err != nil {
				return err
			}
			if opts.DryRun {
				note("Would remove %s.", plural(len(ids), "run"))
			} else {
				a.forgetOverrides(ids)
				note("Removed %s.", plural(len(ids), "run"))
			}
			return a.show(ids, func(w io.Writer) {
				for _, id := range ids {
					fmt.Fprintln(w, id)
				}
			})
		},
	}
	cmd.Flags().Var((*age)(&opts.OlderThan), "older-than", "remove the runs that ended longer ago than this, such as 30d")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only list them")
	return cmd
}

func (a *app) backupCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "backup FILE",
		Short: "Write every run to a file, while work goes on",
		Long: `Write every run, finished or not, with its blobs and the tokens' digests, to a gzipped tar. The signing key is not in
it. FILE appears only once all of it has been verified.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx, path := cmd.Context(), args[0]
			if _, err := os.Lstat(path); err == nil {
				return cli.Refuse("%s exists, and a backup overwrites nothing: name another file", path)
			}
			file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.partial")
			if err != nil {
				return cli.Refuse("can't write %s: %w", path, errors.Unwrap(err))
			}
			defer os.Remove(file.Name())
			defer file.Close()
			if _, err := order(ctx, a, func(s *session) (any, error) { return nil, s.Backup(ctx, file) }); err != nil {
				if _, why := node.CheckBackup(file); errors.Is(why, node.ErrBackupGivenUp) {
					return why
				}
				return err
			}
			contents, err := node.CheckBackup(file)
			if err == nil {
				err = file.Sync()
			}
			if err == nil {
				err = os.Rename(file.Name(), path)
			}
			if err != nil {
				return err
			}
			return a.showContents(contents, "Wrote %s to %s", path)
		},
	}
}

func (a *app) showContents(c node.Backup, format, place string) error {
	held := plural(c.Runs, "run")
	if c.Notebooks > 0 {
		held += " and " + plural(c.Notebooks, "notebook")
	}
	err := a.show(c, func(w io.Writer) { fmt.Fprintf(w, format+".\n", held, place) })
	if err == nil && len(c.Damaged) > 0 {
		return unproven(fmt.Errorf("the backup lacks these, which were damaged in the store: %s", strings.Join(c.Damaged, ", ")))
	}
	return err
}

func (a *app) restoreCommand() *cobra.Command {
	var flags storageFlags
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Fill a new data folder, or a new namespace of a cluster, from a backup",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			external, err := flags.config(a.allowCleartext)
			if err != nil {
				return err
			}
			if a.server != "" {
				return cli.Refuse("a restore writes to a store that no server has used: name it with --data or --nats, not --server")
			}
			file, err := os.Open(args[0])
			if err != nil {
				return cli.Refuse("%w", err)
			}
			defer file.Close()
			if _, err := node.CheckBackup(file); err != nil {
				return cli.Refuse("%s: %w", args[0], err)
			}
			var contents node.Backup
			var folder home.Folder
			var place string
			if log := cli.Logger(slog.LevelWarn); external != nil {
				place = "namespace " + external.Namespace.String()
				contents, err = node.Restore(cmd.Context(), file, *external, log)
			} else if folder, err = home.Locate(a.data); err == nil {
				place = string(folder)
				contents, err = node.RestoreFolder(cmd.Context(), file, folder, log)
			}
			if errors.Is(err, store.ErrInUse) {
				return cli.Refuse("%s: %w, and a restore overwrites nothing: use a new --data folder or --namespace", place, err)
			}
			if err != nil {
				return err
			}
			return a.showContents(contents, "Restored %s to %s", place)
		},
	}
	flags.add(cmd.Flags())
	return cmd
}
