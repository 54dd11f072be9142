package orchestrator

import (
	"context"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
)

func (a *app) webCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "web",
		Short: "Print a link that signs a browser in to the web UI",
		Long:  `Print a link that signs a browser in to the web UI of a server, or of a local run. It works once, within ten minutes.`,
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			link, err := fetch(cmd.Context(), a, func(s *session) (string, error) {
				if s.visit != nil {
					return "", cli.Refuse("no server is running here: start one with `orchestrator serve`")
				}
				return s.SignInLink(cmd.Context())
			})
			if err != nil {
				return err
			}
			return a.show(map[string]string{"link": link}, func(w io.Writer) { fmt.Fprintln(w, link) })
		},
	}
}

// offerLink shows a sign-in link to the person who started the server. A link is
// a credential, and what goes to a pipe or a file is collected as a log, so without
// a terminal none is made. A JSON log is for a collector too, even through a terminal.
func (f *serveFlags) offerLink(ctx context.Context, c *client.Client) {
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		if !isTerminal(out) || f.log.JSON() {
			continue
		}
		if link, err := c.SignInLink(ctx); err == nil {
			fmt.Fprintf(out, "\nOpen the web UI. This link works once, and `orchestrator web` prints another:\n\n  %s\n\n", link)
			return
		}
	}
	f.Log.Info("`orchestrator web` prints a link that signs in to the web UI")
}
