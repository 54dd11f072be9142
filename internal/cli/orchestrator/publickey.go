package orchestrator

import (
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/ledger"
)

func (a *app) publicKeyCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "public-key",
		Short:   "Print the key that seals this orchestrator's ledgers, for whoever verifies them",
		Example: "  orchestrator public-key >rostrum.pub\n  orchestrator verify run.jsonl --public-key rostrum.pub",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// The data folder's key would be the wrong one under serve --signing-key, and out of reach with --server.
			lines, err := fetch(cmd.Context(), a, func(s *session) ([][]byte, error) { return s.Ledger(cmd.Context(), ledger.System) })
			if err != nil {
				return err
			}
			events, err := decodeEvents(lines)
			if err != nil {
				return err
			}
			for _, e := range slices.Backward(events) {
				if key := e.Data.PublicKey; e.Type == ledger.SystemTakeover {
					return a.show(map[string]string{"public_key": key}, func(w io.Writer) { fmt.Fprintln(w, key) })
				}
			}
			return cli.Refuse("neither `run` nor `serve` has used this data folder yet: go to the directory where they ran, or give --data or --server")
		},
	}
}
