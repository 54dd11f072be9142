package admin

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// Token returns the token command.
func Token(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("token", "Create, list and revoke named tokens")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(createToken(g), listTokens(g), revokeToken(g))
	return cmd
}

func createToken(g *session.Global) *cobra.Command {
	var want runs.Token
	cmd := cli.NewCommand("create NAME", "Make a token and print its secret, which can't be shown again")
	cmd.Example = `  ROSTRUM_TOKEN=$(orchestrator token create ci --scope read,submit)
  NATS_USER=gpu-box NATS_PASSWORD=$(orchestrator token create gpu-box --role gpu)`
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		want.Name = args[0]
		token, err := session.Change(cmd.Context(), g, func(s *session.Session) (*runs.Token, error) { return s.CreateToken(cmd.Context(), want) })
		if err != nil {
			return err
		}
		return g.Show(token, func(w io.Writer) { fmt.Fprintln(w, token.Secret) })
	}
	cmd.Flags().StringSliceVar(&want.Scopes, "scope", nil, "what it may do in the API: read, submit, answer, approve or admin")
	cmd.Flags().StringSliceVar(&want.Roles, "role", nil, "or else the roles that an executor may serve with it, on the embedded bus")
	return cmd
}

func listTokens(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("list", "List the tokens")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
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
	}
	return cmd
}

func revokeToken(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("revoke NAME", "End a token at once")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := session.Change(cmd.Context(), g, func(s *session.Session) (any, error) { return nil, s.RevokeToken(cmd.Context(), args[0]) })
		if err == nil {
			show.Note("Revoked %s.", args[0])
		}
		return err
	}
	return cmd
}
