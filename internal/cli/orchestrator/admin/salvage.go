package admin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
)

// Salvage returns the salvage command.
func Salvage(g *session.Global) *cobra.Command {
	var flags storageFlags
	var to string
	cmd := cli.NewCommand("salvage", "Copy all that is intact in a damaged store to a new data folder")
	cmd.Long = `Copy every intact run, with blobs, notebooks, tokens, budgets and keys, to a new data folder, and list what was lost.
Nothing changes in the old one. Unfinished runs come back paused, and a step that may have started counts as lost. The
exit status is 1 if anything was lost, or may have been.`
	cmd.Example = "  orchestrator salvage --to ../saved\n  orchestrator serve --data ../saved"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		external, err := flags.config(g.AllowCleartext)
		switch {
		case err != nil:
			return err
		case to == "":
			return cli.Refuse("name the new data folder with --to DIR")
		case g.Server != "":
			return cli.Refuse("a salvage reads a store that no server has open: name it with --data or --nats, not --server")
		}
		old, err := home.Locate(g.Data)
		if err == nil {
			to, err = filepath.Abs(to)
		}
		if err != nil {
			return err
		}
		report, err := node.Salvage(cmd.Context(), old, external, home.Folder(to), cli.Logger(slog.LevelWarn))
		if errors.Is(err, home.ErrUnfit) {
			return cli.Refuse("%w", err)
		}
		if err == nil {
			err = g.Show(report, func(w io.Writer) { showSalvaged(w, report, to) })
		}
		if err == nil && len(report.Lost)+len(report.Damage) > 0 {
			return cli.Exit{Status: cli.ExitFailed}
		}
		return err
	}
	cmd.Flags().StringVar(&to, "to", "", "the new data `DIR`, which must be empty or not exist")
	flags.Add(cmd.Flags())
	flags.flags = cmd.Flags()
	return cmd
}

func showSalvaged(w io.Writer, r node.Salvaged, to string) {
	list := func(title string, lines []string) {
		if len(lines) > 0 {
			fmt.Fprintln(w, title)
		}
		for _, line := range lines {
			fmt.Fprintln(w, " ", line)
		}
	}
	var lost []string
	for _, l := range r.Lost {
		lost = append(lost, cmp.Or(l.Run, l.File, "notebook "+l.Notebook)+": "+l.What)
	}
	list("Damage:", r.Damage)
	list("Lost:", lost)
	list("Paused, until `orchestrator resume RUN`:", r.Paused)
	fmt.Fprintf(w, "Copied %s and %s. Use them with --data %s\n", show.Plural(r.Runs, "run"), show.Plural(r.Notebooks, "notebook"), to)
}
