package admin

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
	"example.com/rostrum/internal/cli/orchestrator/run"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/workspace"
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

// Prune returns the prune command.
func Prune(g *session.Global) *cobra.Command {
	var opts client.PruneOptions
	cmd := cli.NewCommand("prune [RUN]...", "Erase finished runs, with their inputs, outputs and logs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		opts.Runs = args
		if (len(args) > 0) == (opts.OlderThan > 0) {
			return cli.Refuse("name the runs to remove, or else give --older-than, such as --older-than 30d")
		}
		ids, err := session.Change(cmd.Context(), g, func(s *session.Session) ([]string, error) { return s.Prune(cmd.Context(), opts) })
		if err != nil {
			return err
		}
		if opts.DryRun {
			show.Note("Would remove %s.", show.Plural(len(ids), "run"))
		} else {
			run.ForgetOverrides(g, ids)
			workspace.Forget(cmd.Context(), ids) // the server has done so only for its own user
			show.Note("Removed %s.", show.Plural(len(ids), "run"))
		}
		return g.Show(ids, func(w io.Writer) {
			for _, id := range ids {
				fmt.Fprintln(w, id)
			}
		})
	}
	cmd.Flags().Var((*age)(&opts.OlderThan), "older-than", "remove the runs that ended longer ago than this, such as 30d")
	cmd.Flags().BoolVar(&opts.DryRun, "dry-run", false, "only list them")
	return cmd
}

// Backup returns the backup command.
func Backup(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("backup FILE", "Write every run to a file, while work goes on")
	cmd.Long = `Write every run, finished or not, with its blobs and the tokens' digests, to a gzipped tar. The signing key is not in
it. FILE appears only once all of it has been verified.`
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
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
		if _, err := session.Change(ctx, g, func(s *session.Session) (any, error) { return nil, s.Backup(ctx, file) }); err != nil {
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
		return showContents(g, contents, "Wrote %s to %s", path)
	}
	return cmd
}

func showContents(g *session.Global, c node.Backup, format, place string) error {
	held := show.Plural(c.Runs, "run")
	if c.Notebooks > 0 {
		held += " and " + show.Plural(c.Notebooks, "notebook")
	}
	err := g.Show(c, func(w io.Writer) { fmt.Fprintf(w, format+".\n", held, place) })
	if err == nil && len(c.Damaged) > 0 {
		return cli.Unverified(fmt.Errorf("the backup lacks these, which were damaged in the store: %s", strings.Join(c.Damaged, ", ")))
	}
	return err
}

// Restore returns the restore command.
func Restore(g *session.Global) *cobra.Command {
	var flags storageFlags
	cmd := cli.NewCommand("restore FILE", "Fill a new data folder, or a new namespace of a cluster, from a backup")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		external, err := flags.config(g.AllowCleartext)
		if err != nil {
			return err
		}
		if g.Server != "" {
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
		var place string
		if log := cli.Logger(slog.LevelWarn); external != nil {
			place = "namespace " + external.Namespace.String()
			contents, err = node.Restore(cmd.Context(), file, *external, log)
		} else {
			folder, locateErr := home.Locate(g.Data)
			if locateErr != nil {
				return locateErr
			}
			place = string(folder)
			contents, err = node.RestoreFolder(cmd.Context(), file, folder, log)
		}
		if errors.Is(err, store.ErrInUse) {
			return cli.Refuse("%s: %w, and a restore overwrites nothing: use a new --data folder or --namespace", place, err)
		}
		if err != nil {
			return err
		}
		return showContents(g, contents, "Restored %s to %s", place)
	}
	flags.add(cmd.Flags())
	return cmd
}
