package plans

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/backlog"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
)

// Import returns the import command.
func Import(g *session.Global) *cobra.Command {
	var opts backlog.Options
	cmd := cli.NewCommand("import FILE", "Print a plan for a Task Master or AgentX backlog")
	cmd.Example = `  orchestrator import .taskmaster/tasks/tasks.json --workspace . --test 'make test' --review agent >plan.yaml`
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		// An unset shell variable must not silently remove a test or a review.
		for _, name := range []string{"tag", "role", "test", "review", "workspace"} {
			if flag := cmd.Flag(name); flag.Changed && strings.TrimSpace(flag.Value.String()) == "" {
				return cli.Refuse("--%s is empty", name)
			}
		}
		if opts.Workspace != "" {
			if opts.Workspace, err = absoluteFolder(opts.Workspace); err != nil {
				return err
			}
		}
		return importBacklog(g, args[0], opts)
	}
	flags := cmd.Flags()
	flags.StringVar(&opts.Tag, "tag", "", "the `TAG` of a Task Master file to import (default master)")
	flags.StringVar(&opts.Role, "role", "agent", "the `ROLE` that does the tasks")
	flags.StringVar(&opts.Test, "test", "", "accept a task's work only if the shell command `CMD` passes")
	flags.StringVar(&opts.Review, "review", "", "have `ROLE` review every task, once the test has passed")
	flags.StringVar(&opts.Workspace, "workspace", "", "do the work on a copy of the folder at `PATH`")
	return cmd
}

func importBacklog(g *session.Global, path string, opts backlog.Options) error {
	source, err := cli.ReadFile(path, document.MaxBytes)
	if err != nil {
		return err
	}
	result, err := backlog.Import(cli.FileName(path), source, opts)
	if err != nil {
		return cli.Refuse("%w", err)
	}
	show.Notes(result.Notes)
	r, root := document.Read("", result.Plan)
	return g.Show(r.JSON(root), func(w io.Writer) { _, _ = w.Write(result.Plan) })
}

// absoluteFolder is needed because a plan's path is relative to its file, and
// there is no knowing where standard output will be saved.
func absoluteFolder(path string) (string, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return "", cli.Refuse("--workspace must name a folder on this machine, and %s is not one", path)
	}
	return filepath.Abs(path)
}
