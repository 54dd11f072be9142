package plans

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/mcpserver"
	"example.com/rostrum/internal/cli/orchestrator/workspaces"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// MCP returns the mcp command.
func MCP(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("mcp", "Serve MCP on standard input and output, so that an assistant can hand work to the fleet")
	cmd.Long = `Serve the Model Context Protocol on standard input and output. Have your assistant start this command.

Its tools validate and submit plans, wait for runs, read them, answer questions and cancel. None approves or rejects.
Each call finds the server as any other command does.`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if show.IsTerminal(os.Stdin) {
			show.Note("Waiting for an MCP client on standard input. This command is for an assistant to start; Ctrl-D ends it.")
		}
		return mcpserver.Serve(cmd.Context(), mcpHost{g}, os.Stdin, os.Stdout)
	}
	return cmd
}

type mcpHost struct{ g *session.Global }

func (h mcpHost) Snapshot(ctx context.Context, w *plan.Workspace) (*runs.Bundle, error) {
	return workspaces.Snapshot(ctx, h.g, "<stdin>", w) // with no file, a path starts from the current directory
}

// Call gives one tool call a session of its own, so a server may come and go between calls.
func (h mcpHost) Call(ctx context.Context, repeatable bool, get func(mcpserver.Connection) (any, error)) (any, error) {
	call := session.Change[any]
	if repeatable {
		call = session.Fetch[any]
	}
	return call(ctx, h.g, func(s *session.Session) (any, error) {
		conn := mcpserver.Connection{Orchestrator: s.Client, NoServer: s.Offline != nil}
		if !conn.NoServer && h.g.NamedServer() == "" {
			if owner, _, err := home.Find(h.g.Data); err == nil && owner.Run != "" {
				conn.NoServer, conn.LocalRun = true, owner.Run
			}
		}
		return get(conn)
	})
}
