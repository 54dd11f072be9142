package admin

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// Token returns the token command.
func Token(g *session.Global) *cobra.Command {
	cmd := &cobra.Command{
		Use: "token", Short: "Create, list and revoke named tokens",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(createToken(g), listTokens(g), revokeToken(g))
	return cmd
}

func createToken(g *session.Global) *cobra.Command {
	var want runs.Token
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Make a token and print its secret, which can't be shown again",
		Example: `  ROSTRUM_TOKEN=$(orchestrator token create ci --scope read,submit)
  NATS_USER=gpu-box NATS_PASSWORD=$(orchestrator token create gpu-box --role gpu)`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			want.Name = args[0]
			token, err := session.Change(ctx, g, func(s *session.Session) (*runs.Token, error) { return s.CreateToken(ctx, want) })
			if err != nil {
				return err
			}
			return g.Show(token, func(w io.Writer) { fmt.Fprintln(w, token.Secret) })
		},
	}
	cmd.Flags().StringSliceVar(&want.Scopes, "scope", nil, "what it may do in the API: read, submit, answer, approve or admin")
	cmd.Flags().StringSliceVar(&want.Roles, "role", nil, "or else the roles that an executor may serve with it, on the embedded bus")
	return cmd
}

func listTokens(g *session.Global) *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			get := func(s *session.Session) ([]runs.Token, error) { return s.Tokens(cmd.Context()) }
			return session.Print(cmd.Context(), g, get, func(w io.Writer, tokens []runs.Token) {
				if len(tokens) == 0 {
					show.Note("No tokens. Make one with `orchestrator token create NAME --scope read`.")
					return
				}
				show.Table(w, "NAME SCOPES ROLES CREATED", tokens, func(t runs.Token) []string {
					return []string{t.Name, strings.Join(t.Scopes, ","), strings.Join(t.Roles, ","), t.Created.Local().Format(time.DateTime)}
				})
			})
		},
	}
}

func revokeToken(g *session.Global) *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token at once",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := session.Change(cmd.Context(), g, func(s *session.Session) (any, error) { return nil, s.RevokeToken(cmd.Context(), args[0]) })
			if err == nil {
				show.Note("Revoked %s.", args[0])
			}
			return err
		},
	}
}
