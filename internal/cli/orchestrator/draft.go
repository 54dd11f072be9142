package orchestrator

import (
	"context"
	"errors"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/draft"
	"example.com/rostrum/internal/handlers"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

func (a *app) draftCommand() *cobra.Command {
	var rolesFile, model string
	cmd := &cobra.Command{
		Use:   "draft GOAL",
		Short: "Have a model write a plan for you to read; nothing is run",
		Long: `Have a model write a plan for a goal, and print it once it is valid. Nothing is run.

The plan uses only the roles of the server's executors or, if there are none, the built-in roles and those of --roles.`,
		Example: `  orchestrator draft "Review each Go file here, and rank the findings" >plan.yaml`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 1 {
				return errors.New("the goal is one argument: put quotes around it")
			}
			return cobra.ExactArgs(1)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if strings.TrimSpace(args[0]) == "" {
				return cli.Refuse("the goal is empty: say what the plan is to achieve")
			}
			defined, err := cli.LoadRoles(rolesFile)
			if err != nil {
				return err
			}
			writer, err := handlers.Toolless(model, defined.Models())
			if err != nil {
				return cli.Refuse("%w", err)
			}
			onHand, err := a.rolesOnHand(cmd.Context(), defined)
			if err != nil {
				return err
			}
			note("Drafting with %s, for the roles %s.", writer.Models[0].Name, strings.Join(slices.Sorted(maps.Keys(onHand)), ", "))
			source, err := draft.Write(cmd.Context(), *writer, draft.Request{Goal: args[0], Roles: onHand, Repairing: func(faults string) {
				note("Sending a draft back:\n%s", faults)
			}})
			if errors.Is(err, draft.ErrInvalid) {
				return cli.Refuse("%w", err)
			}
			if err != nil {
				return err
			}
			defer note("Nothing was run. Read the plan, and its scripts above all, before you give it to `orchestrator run`.")
			return a.show(draft.JSON(source), func(w io.Writer) { verbatim(w, strings.TrimSuffix(source, "\n")) })
		},
	}
	cmd.Flags().StringVar(&rolesFile, "roles", "", "a roles `FILE`, for its roles and models")
	cmd.Flags().StringVar(&model, "model", "", "the `NAME` of a model in the roles file (default: $ROSTRUM_MODEL)")
	return cmd
}

// rolesOnHand are those that a server's executors serve, or else all that are
// defined. A server knows only names, so the definitions describe its roles too.
func (a *app) rolesOnHand(ctx context.Context, defined *cli.Roles) (draft.Roles, error) {
	if a.namedServer() == "" {
		if owner, _, err := home.Find(a.data); err != nil || owner.Run != "" {
			return defined.Defined, nil
		}
	}
	executors, err := fetch(ctx, a, func(s *session) ([]runs.Executor, error) { return s.Executors(ctx) })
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
		note("The server has no executors yet, so the plan will wait for some.")
		return defined.Defined, nil
	}
	return served, nil
}
