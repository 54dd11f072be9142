package plans

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/draft"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/handlers"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

// Draft returns the draft command.
func Draft(g *session.Global) *cobra.Command {
	var rolesFile, model string
	cmd := cli.NewCommand("draft GOAL", "Have a model write a plan for you to read; nothing is run")
	cmd.Long = `Have a model write a plan for a goal, and print it once it is valid. Nothing is run.

The plan uses only the roles of the server's executors or, if there are none, the built-in roles and those of --roles.`
	cmd.Example = `  orchestrator draft "Review each Go file here, and rank the findings" >plan.yaml`
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) > 1 {
			return errors.New("the goal is one argument: put quotes around it")
		}
		return cobra.ExactArgs(1)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if strings.TrimSpace(args[0]) == "" {
			return cli.Refuse("the goal is empty: say what the plan is to achieve")
		}
		defined, err := config.LoadRoles(rolesFile)
		if err != nil {
			return err
		}
		writer, err := handlers.Toolless(model, defined.Models())
		if err != nil {
			return cli.Refuse("%w", err)
		}
		available, err := availableRoles(cmd.Context(), g, defined)
		if err != nil {
			return err
		}
		show.Note("Drafting with %s, for the roles %s.", writer.Models[0].Name, strings.Join(slices.Sorted(maps.Keys(available)), ", "))
		source, err := draft.Write(cmd.Context(), *writer, draft.Request{Goal: args[0], Roles: available, Repairing: func(faults string) {
			show.Note("Sending a draft back:\n%s", faults)
		}})
		if errors.Is(err, draft.ErrInvalid) {
			return cli.Refuse("%w", err)
		}
		if err != nil {
			return err
		}
		defer show.Note("Nothing was run. Read the plan, and its scripts above all, before you give it to `orchestrator run`.")
		return g.Show(draft.JSON(source), func(w io.Writer) { show.Verbatim(w, strings.TrimSuffix(source, "\n")) })
	}
	cmd.Flags().StringVar(&rolesFile, "roles", "", "a roles `FILE`, for its roles and models")
	cmd.Flags().StringVar(&model, "model", "", "the `NAME` of a model in the roles file (default: $ROSTRUM_MODEL)")
	return cmd
}

// availableRoles are those that a server's executors serve, or else all that are
// defined. A server knows only names, so the definitions describe its roles too.
func availableRoles(ctx context.Context, g *session.Global, defined *config.Roles) (draft.Roles, error) {
	if g.NamedServer() == "" {
		if owner, _, err := home.Find(g.Data); err != nil || owner.Run != "" {
			return defined.Defined, nil
		}
	}
	executors, err := session.Fetch(ctx, g, func(s *session.Session) ([]runs.Executor, error) { return s.Executors(ctx) })
	if err != nil {
		return nil, err
	}
	served := draft.Roles{}
	for _, ex := range executors {
		for _, name := range ex.Roles {
			served[name] = defined.Defined[name]
		}
	}
	if len(served) == 0 {
		show.Note("The server has no executors yet, so the plan will wait for some.")
		return defined.Defined, nil
	}
	return served, nil
}
