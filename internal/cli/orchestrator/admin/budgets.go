package admin

import (
	"cmp"
	"fmt"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Budget returns the budget command.
func Budget(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("budget", "Cap what runs spend in a day, a week or a month")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(setBudget(g), listBudgets(g), removeBudget(g))
	return cmd
}

// budgetFlags are a budget as it was typed.
type budgetFlags struct {
	ledger.PeriodBudget
	allRuns bool
	given   *pflag.FlagSet
}

func setBudget(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("set BUDGET", "Make a budget or change one, which keeps its labels and zone unless they are given")
	cmd.Example = `  orchestrator budget set web --usd 50 --per day --label team=web
  orchestrator budget set all --tokens 200000000 --per month --zone Europe/Berlin`
	f := budgetFlags{given: cmd.Flags()}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		f.Name = args[0]
		if err := f.check(); err != nil {
			return err
		}
		var earlier *runs.Budget
		set, err := session.Change(cmd.Context(), g, func(s *session.Session) (*runs.Budget, error) {
			all, err := s.Budgets(cmd.Context())
			if err != nil {
				return nil, err
			}
			if i := slices.IndexFunc(all, func(b runs.Budget) bool { return b.Name == f.Name }); i >= 0 {
				earlier = &all[i]
			}
			want, err := f.over(earlier)
			if err != nil {
				return nil, err
			}
			return s.SetBudget(cmd.Context(), want)
		})
		if err != nil {
			return err
		}
		return g.Show(set, func(w io.Writer) {
			text := fmt.Sprintf("Budget %s is %s.", set.Name, show.Budget(set.PeriodBudget))
			if earlier != nil && show.Budget(earlier.PeriodBudget) != show.Budget(set.PeriodBudget) {
				text += fmt.Sprintf(" It was %s.", show.Budget(earlier.PeriodBudget))
			}
			fmt.Fprintln(w, cli.Printable(fmt.Sprintf("%s\nLeft until %s: %s.", text, resets(*set), inUnits(*set, left(*set)))))
		})
	}
	f.given.Float64Var(&f.USD, "usd", 0, "the cap in `DOLLARS`; under one, a model with no price is refused")
	f.given.Var((*cli.Decimal)(&f.Tokens), "tokens", "the cap in tokens, in and out together")
	f.given.StringVar((*string)(&f.Per), "per", "", "the `PERIOD`: day, week (from Monday) or month")
	f.given.StringVar(&f.Zone, "zone", "", "the time `ZONE` whose midnights begin the periods, such as Europe/Berlin (default: UTC)")
	cli.AddLabelFlag(f.given, &f.Labels, "cover only the runs that have this label, as `K=V`; repeatable")
	f.given.BoolVar(&f.allRuns, "all-runs", false, "drop the labels of a budget that has some, so that it covers every run")
	_ = cmd.RegisterFlagCompletionFunc("per", cli.OneOf(string(ledger.Day), string(ledger.Week), string(ledger.Month)))
	return cmd
}

// check refuses, in the flags' own names, what needs no server to be seen as wrong.
func (f *budgetFlags) check() error {
	switch {
	case f.USD < 0, f.Tokens < 0, math.IsNaN(f.USD), math.IsInf(f.USD, 0):
		return cli.Refuse("--usd and --tokens take a number above 0")
	case f.USD == 0 && f.Tokens == 0:
		return cli.Refuse("a budget needs a cap above 0: give --usd or --tokens. To end one, use `orchestrator budget remove`")
	case f.Per == "":
		return cli.Refuse("a budget needs a period: give --per day, week or month")
	case !slices.Contains([]ledger.Period{ledger.Day, ledger.Week, ledger.Month}, f.Per):
		return cli.Refuse("--per takes day, week or month, not %.40q", f.Per)
	case f.allRuns && len(f.Labels) > 0:
		return cli.Refuse("give --label or --all-runs, not both")
	}
	return nil
}

// over is what takes the place of earlier, which may be nil. A raise that leaves something
// out must not turn a team's budget into everybody's, move its midnight, or drop a cap.
func (f *budgetFlags) over(earlier *runs.Budget) (ledger.PeriodBudget, error) {
	want := f.PeriodBudget
	if earlier == nil {
		return want, nil
	}
	if earlier.USD > 0 && earlier.Tokens > 0 && f.given.Changed("usd") != f.given.Changed("tokens") {
		return want, cli.Refuse("budget %s is %s: give both --usd and --tokens, with 0 for a cap that is to go", f.Name, show.Budget(earlier.PeriodBudget))
	}
	if len(want.Labels) == 0 && !f.allRuns {
		want.Labels = earlier.Labels
	}
	want.Zone = cmp.Or(want.Zone, earlier.Zone)
	return want, nil
}

func listBudgets(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("list", "List the budgets, with what is left of each")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		get := func(s *session.Session) ([]runs.Budget, error) { return s.Budgets(cmd.Context()) }
		return session.Print(cmd.Context(), g, get, func(w io.Writer, budgets []runs.Budget) {
			if len(budgets) == 0 {
				show.Note("No budgets. Make one with `orchestrator budget set NAME --usd 50 --per day`.")
				return
			}
			rows := make([][]string, len(budgets))
			for i, b := range budgets {
				rows[i] = budgetRow(b)
			}
			show.SparseTable(w, "NAME COVERS CAP PER SPENT RESERVED LEFT RESETS WAITING", rows)
		})
	}
	return cmd
}

func budgetRow(b runs.Budget) []string {
	var reserved, waiting string
	if b.Reserved != (runs.Amount{}) {
		reserved = inUnits(b, b.Reserved)
	}
	if b.Waiting > 0 {
		waiting = show.Plural(b.Waiting, "task")
	}
	return []string{
		b.Name, cmp.Or(strings.Join(runs.LabelTexts(b.Labels), ", "), "every run"), inUnits(b, runs.Amount{USD: b.USD, Tokens: b.Tokens}),
		string(b.Per), inUnits(b, b.Spent), reserved, inUnits(b, left(b)), resets(b), waiting,
	}
}

// left is what is neither spent nor reserved. A budget may be set below what its period has cost.
func left(b runs.Budget) runs.Amount {
	return runs.Amount{USD: max(b.USD-b.Spent.USD-b.Reserved.USD, 0), Tokens: max(b.Tokens-b.Spent.Tokens-b.Reserved.Tokens, 0)}
}

// inUnits gives an amount in the units in which b has a cap.
func inUnits(b runs.Budget, a runs.Amount) string {
	var parts []string
	if b.Tokens > 0 {
		parts = append(parts, strconv.FormatInt(a.Tokens, 10)+" tokens")
	}
	if b.USD > 0 {
		parts = append(parts, show.Dollars(a.USD))
	}
	return strings.Join(parts, " and ")
}

func resets(b runs.Budget) string { return b.Resets.Local().Format("2006-01-02 15:04 MST") }

func removeBudget(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("remove BUDGET", "End a budget; the calls that wait at it go on")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := session.Change(cmd.Context(), g, func(s *session.Session) (any, error) { return nil, s.RemoveBudget(cmd.Context(), args[0]) })
		if err != nil {
			return err
		}
		return g.Show(map[string]string{"removed": args[0]}, func(io.Writer) { show.Note("Removed budget %s.", args[0]) })
	}
	return cmd
}
