package inspect

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/questions"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Status returns the status command.
func Status(g *session.Global) *cobra.Command {
	var all bool
	cmd := cli.NewCommand("status RUN", "Show a run and each of its steps")
	cmd.Long = "Show a run and each of its steps. Here and elsewhere, RUN is an id, a prefix of a recent one, or @latest."
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		var open []runs.Question
		var failures []string
		run, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) {
			run, err := s.Run(ctx, args[0])
			if err != nil || g.JSON {
				return run, err
			}
			if run.Status.Ended() {
				failures, err = show.Failures(ctx, s.Client, run)
			} else {
				open, err = s.Questions(ctx, run.ID)
			}
			return run, err
		})
		if err != nil {
			return err
		}
		err = g.Show(run, func(w io.Writer) {
			fmt.Fprintf(w, "%s\n\n", show.Headline(run))
			stepTable(w, run.Steps, !all && show.IsTerminal(os.Stdout))
		})
		show.Notes(failures)
		explainQuestions(run.ID, open)
		return err
	}
	cmd.Flags().BoolVar(&all, "all", false, "show every item and budget, as is always done for a pipe")
	return cmd
}

// stepTable prints a row for each step and item. A fan-out's own row has what its
// items have cost. With fold, a large one keeps only the items that are worth a look.
func stepTable(w io.Writer, steps []runs.Step, fold bool) {
	const mostUnfolded = 10
	var rows [][]string
	folded := 0
	for len(steps) > 0 {
		end := 1
		for end < len(steps) && strings.HasPrefix(steps[end].ID, steps[0].ID+"[") {
			end++
		}
		step, items := steps[0], steps[1:end]
		steps = steps[end:]
		for _, item := range items {
			step.Usage = step.Usage.Plus(item.Usage)
		}
		if fold && len(items) > mostUnfolded {
			step.WaitingFor = "items: " + show.CountSteps(items)
			folded += len(items)
			items = notable(items)
			folded -= len(items)
		}
		for _, s := range append([]runs.Step{step}, items...) {
			// Every step has this budget and few touch it, so once they have ended it would only take room.
			if fold && s.Status.Ended() && s.Budgets.Questions.Spent == 0 {
				s.Budgets.Questions.Allowed = 0
			}
			rows = append(rows, stepCells(s))
		}
	}
	show.SparseTable(w, "STEP ROLE STATUS ATTEMPTS TIME COST RETRIES REWORKS QUESTIONS DETAIL", rows)
	if folded > 0 {
		fmt.Fprintf(w, "… and %s, which --all shows\n", show.Plural(folded, "more item"))
	}
}

// notable leaves out the items that succeeded, and those that only wait
// for the same reason as one that is shown.
func notable(items []runs.Step) (shown []runs.Step) {
	reasons := map[string]bool{}
	for _, item := range items {
		switch item.Status {
		case runs.Succeeded, runs.Skipped:
		case runs.Queued, runs.Pending, runs.Cancelled:
			if reason := item.WaitingFor + item.Error; !reasons[reason] {
				reasons[reason] = true
				shown = append(shown, item)
			}
		default:
			shown = append(shown, item)
		}
	}
	return shown
}

func stepCells(s runs.Step) []string {
	text := cmp.Or(s.Doing, s.WaitingFor, s.Error)
	if s.Reused {
		text = "reused"
	}
	if text == "" && len(s.Children) > 0 {
		text = "child runs: " + strings.Join(s.Children, ", ")
	}
	return []string{
		s.ID, s.Role, string(s.Status), strconv.Itoa(s.Attempts), show.Elapsed(s.Started, s.Ended), show.Cost(s.Usage),
		budgetLeft(s.Budgets.Retries), budgetLeft(s.Budgets.Reworks), budgetLeft(s.Budgets.Questions), text,
	}
}

// explainQuestions says how to settle the first few of a run's open questions, its descendants' included.
func explainQuestions(run string, open []runs.Question) {
	const shown = 5
	for _, q := range open[:min(shown, len(open))] {
		show.Note("\nStep %s needs you: %s\n  %s", q.Step, cli.Line(q.Text, 200), questions.HowToReply(q.ID, q.Kind))
	}
	if len(open) > shown || slices.ContainsFunc(open, func(q runs.Question) bool { return q.Candidate != nil }) {
		show.Note("\nRead %s in full with: orchestrator questions %s", show.Plural(len(open), "question"), run)
	}
}

// budgetLeft is empty for a budget that allows nothing.
func budgetLeft(b ledger.Budget) string {
	if b.Allowed == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d left", b.Left(), b.Allowed)
}
