// Package plans has the commands that help a person or an assistant to write a plan.
package plans

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/plan"
)

// Read reads and checks the plan in a file, or in standard input for "-".
func Read(path string) (p *plan.Plan, source []byte, err error) {
	if source, err = cli.ReadFile(path, plan.MaxBytes); err != nil {
		return nil, nil, err
	}
	p, err = plan.Parse(cli.FileName(path), source)
	return p, source, err
}

// Validate returns the validate command.
func Validate(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("validate PLAN", "Check a plan, and list every fault")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		p, _, err := Read(args[0])
		if err != nil {
			return err
		}
		return g.Show(p.Stored(), func(w io.Writer) {
			fmt.Fprintf(w, "%s is valid: %s\n", args[0], show.Plural(len(p.Steps), "step"))
		})
	}
	return cmd
}

// Schema returns the schema command.
func Schema() *cobra.Command {
	cmd := cli.NewCommand("schema", "Print the JSON Schema of the plan format, for an editor")
	cmd.Example = "  orchestrator schema >plan.schema.json"
	cmd.RunE = func(*cobra.Command, []string) error {
		_, err := os.Stdout.Write(plan.JSONSchema())
		return err
	}
	return cmd
}
