package inspect

import (
	"encoding/json"
	"io"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
)

// Output returns the output command.
func Output(g *session.Global) *cobra.Command {
	var candidate bool
	cmd := &cobra.Command{
		Use:   "output RUN [STEP]",
		Short: "Print the output of a run or a step",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			get := (*client.Client).Output
			if candidate {
				get = (*client.Client).Candidate
			}
			return session.Print(ctx, g, func(s *session.Session) (json.RawMessage, error) {
				return get(s.Client, ctx, args[0], cli.Arg(args, 1))
			}, func(w io.Writer, output json.RawMessage) { show.Verbatim(w, jsonv.Text(output)) })
		},
	}
	cmd.Flags().BoolVar(&candidate, "candidate", false, "print what STEP last put up for review, accepted or not")
	return cmd
}
