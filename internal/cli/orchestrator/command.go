// Package orchestrator is the table of the orchestrator program's commands. The packages below it have them, by subject.
package orchestrator

import (
	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/orchestrator/admin"
	"example.com/rostrum/internal/cli/orchestrator/audit"
	"example.com/rostrum/internal/cli/orchestrator/complete"
	"example.com/rostrum/internal/cli/orchestrator/inspect"
	"example.com/rostrum/internal/cli/orchestrator/plans"
	"example.com/rostrum/internal/cli/orchestrator/run"
	"example.com/rostrum/internal/cli/orchestrator/steer"
	"example.com/rostrum/internal/cli/orchestrator/workspaces"
	"example.com/rostrum/internal/cli/session"
)

// Command returns the program's root command.
func Command() *cobra.Command {
	g := new(session.Global)
	root := &cobra.Command{
		Use:   "orchestrator",
		Short: "Rostrum runs plans of scripts, agents and people, and keeps a ledger that proves what happened",
		Example: `  orchestrator run plan.yaml -i topic=tides
  orchestrator status @latest
  orchestrator verify @latest`,
	}
	g.Add(root.PersistentFlags())

	cobra.EnableCommandSorting = false
	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Run", run.Run(g), admin.Serve(g), run.Submit(g), plans.Stored(g, run.Start(g)), workspaces.Checkout(g))
	group("Look", inspect.List(g), inspect.Status(g), run.Watch(g), inspect.Output(g), inspect.Logs(g), workspaces.Diff(g),
		inspect.Executors(g), inspect.Web(g))
	group("Steer", steer.Questions(g), steer.Answer(g), steer.Approve(g), steer.Reject(g),
		steer.Signal(g), steer.Tell(g), steer.Cancel(g), steer.Pause(g), run.Resume(g), run.Retry(g))
	group("Write plans", plans.Validate(g), plans.Graph(g), plans.Import(g), plans.Draft(g), plans.Schema(), plans.MCP(g))
	group("Audit", audit.Ledger(g), audit.Verify(g), audit.PublicKey(g))
	group("Administer", admin.Token(g), admin.Budget(g), audit.Keygen(), admin.Prune(g), admin.Backup(g), admin.Restore(g), admin.Salvage(g))
	complete.Add(root, g)
	return cli.Root(root)
}
