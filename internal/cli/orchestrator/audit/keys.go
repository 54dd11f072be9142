package audit

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/ledger"
)

// PublicKey returns the public-key command.
func PublicKey(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("public-key", "Print the key that seals this orchestrator's ledgers, for whoever verifies them")
	cmd.Example = "  orchestrator public-key >rostrum.pub\n  orchestrator verify run.jsonl --public-key rostrum.pub"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// The data folder's key would be the wrong one under serve --signing-key, and out of reach with --server.
		lines, err := session.Fetch(cmd.Context(), g, func(s *session.Session) ([][]byte, error) { return s.Ledger(cmd.Context(), ledger.System) })
		if err != nil {
			return err
		}
		events, err := DecodeEvents(lines)
		if err != nil {
			return err
		}
		for _, e := range slices.Backward(events) {
			if key := e.Data.PublicKey; e.Type == ledger.SystemTakeover {
				return g.Show(map[string]string{"public_key": key}, func(w io.Writer) { fmt.Fprintln(w, key) })
			}
		}
		return cli.Refuse("neither `run` nor `serve` has used this data folder yet: go to the directory where they ran, or give --data or --server")
	}
	return cmd
}

// Keygen returns the keygen command.
func Keygen() *cobra.Command {
	cmd := cli.NewCommand("keygen FILE", "Make a signing key for replicas to share, with its public half in FILE.pub")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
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
			show.Note("Wrote %s for `serve --signing-key`, and %[1]s.pub for `verify --public-key`.", args[0])
		}
		return err
	}
	return cmd
}
