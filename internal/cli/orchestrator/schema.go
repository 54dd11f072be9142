package orchestrator

import (
	"os"

	"github.com/spf13/cobra"

	"example.com/rostrum/plan"
)

func schemaCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "schema",
		Short:   "Print the JSON Schema of the plan format, for an editor",
		Example: "  orchestrator schema >plan.schema.json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := os.Stdout.Write(plan.JSONSchema())
			return err
		},
	}
}
