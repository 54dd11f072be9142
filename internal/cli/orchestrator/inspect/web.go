package inspect

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
)

// Web returns the web command.
func Web(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("web", "Print a link that signs a browser in to the web UI")
	cmd.Long = `Print a link that signs a browser in to the web UI of a server, or of a local run. It works once, within ten minutes.`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		link, err := session.Fetch(cmd.Context(), g, func(s *session.Session) (string, error) {
			if s.Offline != nil {
				return "", cli.Refuse("no server is running here: start one with `orchestrator serve`")
			}
			return s.SignInLink(cmd.Context())
		})
		if err != nil {
			return err
		}
		return g.Show(map[string]string{"link": link}, func(w io.Writer) { fmt.Fprintln(w, link) })
	}
	return cmd
}
