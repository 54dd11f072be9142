package orchestrator

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/runs"
)

func (a *app) tokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "token", Short: "Create, list and revoke named tokens",
		Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.createTokenCommand(), a.listTokensCommand(), a.revokeTokenCommand())
	return cmd
}

func (a *app) createTokenCommand() *cobra.Command {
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
			token, err := order(ctx, a, func(s *session) (*runs.Token, error) { return s.CreateToken(ctx, want) })
			if err != nil {
				return err
			}
			return a.show(token, func(w io.Writer) { fmt.Fprintln(w, token.Secret) })
		},
	}
	cmd.Flags().StringSliceVar(&want.Scopes, "scope", nil, "what it may do in the API: read, submit, answer, approve or admin")
	cmd.Flags().StringSliceVar(&want.Roles, "role", nil, "or else the roles that an executor may serve with it, on the embedded bus")
	return cmd
}

func (a *app) listTokensCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "list",
		Short: "List the tokens",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			tokens, err := fetch(ctx, a, func(s *session) ([]runs.Token, error) { return s.Tokens(ctx) })
			if err != nil {
				return err
			}
			return a.show(tokens, func(w io.Writer) {
				if len(tokens) == 0 {
					note("No tokens. Make one with `orchestrator token create NAME --scope read`.")
					return
				}
				table(w, "NAME SCOPES ROLES CREATED", tokens, func(t runs.Token) []string {
					return []string{t.Name, strings.Join(t.Scopes, ","), strings.Join(t.Roles, ","), t.Created.Local().Format(time.DateTime)}
				})
			})
		},
	}
}

func (a *app) revokeTokenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "revoke NAME",
		Short: "End a token at once",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := order(cmd.Context(), a, func(s *session) (any, error) { return nil, s.RevokeToken(cmd.Context(), args[0]) })
			if err == nil {
				note("Revoked %s.", args[0])
			}
			return err
		},
	}
}

func keygenCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "keygen FILE",
		Short: "Make a signing key for replicas to share, with its public half in FILE.pub",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			private := keys.Generate()
			key, err := keys.ParsePrivate(private)
			if err != nil {
				return err
			}
			file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
			if errors.Is(err, fs.ErrExist) {
				return cli.Refuse("%s exists, and a key is never overwritten: name another file", args[0])
			}
			if err != nil {
				return cli.Refuse("%w", err)
			}
			_, err = file.Write(private)
			if err = errors.Join(err, file.Sync(), file.Close(), os.WriteFile(args[0]+".pub", keys.EncodePublic(key), 0o644)); err == nil {
				note("Wrote %s for `serve --signing-key`, and %[1]s.pub for `verify --public-key`.", args[0])
			}
			return err
		},
	}
}
