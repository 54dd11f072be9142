package orchestrator

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli/mcpserver"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

func (a *app) mcpCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "mcp",
		Short: "Serve MCP on standard input and output, so that an assistant can hand work to the fleet",
		Long: `Serve the Model Context Protocol on standard input and output. Have your assistant start this command.

Its tools validate and submit plans, wait for runs, read them, answer questions and cancel. None approves or rejects.
Each call finds the server as any other command does.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if isTerminal(os.Stdin) {
				note("Waiting for an MCP client on standard input. This command is for an assistant to start; Ctrl-D ends it.")
			}
			snapshot := func(ctx context.Context, w *plan.Workspace) (*runs.Bundle, error) {
				return a.takeSnapshot(ctx, "<stdin>", w) // with no file, a path starts from the current directory
			}
			return mcpserver.Serve(cmd.Context(), mcpserver.Config{Connect: a.reach, Snapshot: snapshot}, os.Stdin, os.Stdout)
		},
	}
}

// reach gives one tool call a session of its own, so a server may come and go between calls.
func (a *app) reach(ctx context.Context, repeatable bool, use func(mcpserver.Connection) error) error {
	again := undelivered
	if repeatable {
		again = passing
	}
	_, err := attempt(ctx, a, again, func(s *session) (any, error) {
		link := mcpserver.Connection{Orchestrator: s.Client, NoServer: s.visit != nil}
		if !link.NoServer && a.namedServer() == "" {
			if owner, _, err := home.Find(a.data); err == nil && owner.Run != "" {
				link.NoServer, link.LocalRun = true, owner.Run
			}
		}
		return nil, use(link)
	})
	return err
}
