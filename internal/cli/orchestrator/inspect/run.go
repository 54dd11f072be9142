package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/sleep"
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
				open, err = s.ListQuestions(ctx, client.QuestionOptions{Run: run.ID, Limit: shownQuestions})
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
		explainQuestions(run, open)
		if commands := show.SignalHints(run); len(commands) > 0 && !g.JSON {
			show.Note("\nSend a signal that it waits for with:\n  %s", strings.Join(commands, "\n  "))
		}
		return err
	}
	cmd.Flags().BoolVar(&all, "all", false, "show every item and budget, as is always done for a pipe")
	return cmd
}

// stepTable prints a row for each step and item. A fan-out's own row has what its
// items have cost. With fold, a large one keeps only the items that are worth a look.
func stepTable(w io.Writer, steps []runs.Step, fold bool) {
	const mostUnfolded = 10
	if len(steps) == 0 { // as in a run that is set aside
		return
	}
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
		reason := "" // for one that is always shown
		switch item.Status {
		case runs.Succeeded, runs.Skipped:
			continue
		case runs.Queued, runs.Pending, runs.Cancelled:
			reason = "text " + item.WaitingFor + item.Error
		}
		// The words of these differ in a time or a holder.
		if slices.Contains([]runs.WaitKind{runs.WaitSleep, runs.WaitSignal, runs.WaitKey, runs.WaitBudget}, item.Wait.Kind) {
			reason = string(item.Wait.Kind) + " " + item.Wait.Name
		}
		if reason == "" || !reasons[reason] {
			reasons[reason] = true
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

const shownQuestions = 5

// explainQuestions says how to settle the first few of a run's open questions, its descendants' included.
func explainQuestions(run *runs.Run, first []runs.Question) {
	for _, q := range first {
		show.Note("\nStep %s needs you: %s\n  %s", q.Step, cli.Line(q.Text, 200), questions.HowToReply(q.ID, q.Kind))
	}
	if run.OpenQuestions > shownQuestions || slices.ContainsFunc(first, func(q runs.Question) bool { return q.Candidate != nil }) {
		show.Note("\nRead %s in full with: orchestrator questions %s", show.Plural(max(run.OpenQuestions, len(first)), "question"), run.ID)
	}
}

// budgetLeft is empty for a budget that allows nothing.
func budgetLeft(b ledger.Budget) string {
	if b.Allowed == 0 {
		return ""
	}
	return fmt.Sprintf("%d/%d left", b.Left(), b.Allowed)
}

// Logs returns the logs command.
func Logs(g *session.Global) *cobra.Command {
	var follow bool
	cmd := cli.NewCommand("logs RUN STEP", "Print the logs of a step's attempts and reviews; an agent's is its transcript")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, run, step := cmd.Context(), args[0], args[1]
		if follow && g.JSON {
			return cli.Refuse("--follow prints text; leave out --json")
		}
		if follow {
			return followLogs(ctx, g, run, step)
		}
		get := func(s *session.Session) iter.Seq2[runs.Log, error] { return s.ReadLogs(ctx, run, step, 0) }
		count, err := session.PrintList(ctx, g, get, func(w io.Writer, log runs.Log, only bool) {
			title := logTitle(log)
			if log.Live {
				title += ", still running"
			}
			if !only || log.Attempt > 1 || log.Review != "" || log.Step != step {
				fmt.Fprintln(w, title)
			}
			show.Verbatim(w, strings.TrimSuffix(log.Text, "\n"))
		})
		if err == nil && count == 0 && !g.JSON {
			show.Note("Step %s has logged nothing.", step)
		}
		return err
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing until the step ends")
	return cmd
}

func logTitle(log runs.Log) string {
	title := "--- " + log.Step
	if log.Review != "" {
		title += ", review " + log.Review
	}
	if log.Consult {
		title += ", answering its question"
	}
	return cli.Printable(fmt.Sprintf("%s, attempt %d on %s", title, log.Attempt, cmp.Or(log.Executor, "no executor")))
}

// followLogs prints each attempt's log as it grows. A running attempt's log
// arrives with its heartbeats, so this polls about as often as they come.
func followLogs(ctx context.Context, g *session.Global, run, step string) error {
	g.BePatient()
	poller, tail := client.Poller{Run: run}, logTail{printed: map[string]int64{}}
	var spool cli.Spool
	defer spool.Close()
	for ended, offline := false, false; ; {
		_, err := session.Fetch(ctx, g, func(s *session.Session) (any, error) {
			view, err := poller.Poll(ctx, s.Client)
			if err != nil {
				return nil, err
			}
			offline = s.Offline != nil && !s.DoesLocally(view)
			ended = slices.ContainsFunc(view.Steps, func(w runs.Step) bool { return w.ID == step && w.Status.Ended() })
			return nil, spool.Fill(func(w io.Writer) error {
				for log, err := range s.ReadLogs(ctx, view.ID, step, tail.after) {
					if err == nil {
						err = json.NewEncoder(w).Encode(log)
					}
					if err != nil {
						return err
					}
				}
				return nil
			})
		})
		for logs := json.NewDecoder(spool.Reader()); err == nil; {
			var log runs.Log
			if err = logs.Decode(&log); err == nil {
				tail.print(log)
			} else if errors.Is(err, io.EOF) {
				err = nil
				break
			}
		}
		if err != nil {
			return err
		}
		if offline && !ended {
			return errors.New("no server is running, so the log can't be followed: the step has not ended")
		}
		if ended || !sleep.For(ctx, 400*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// logTail prints what is new in each log.
type logTail struct {
	after   uint64           // the Seq of the last log that has ended
	printed map[string]int64 // bytes of each that has not, by its title
	current string
}

func (t *logTail) print(log runs.Log) {
	title := logTitle(log)
	printed := t.printed[title]
	if log.Live {
		t.printed[title] = max(printed, log.Offset+int64(len(log.Text)))
	} else {
		t.after = log.Seq
		delete(t.printed, title)
	}
	seen := max(0, printed-log.Offset)
	if seen >= int64(len(log.Text)) {
		return
	}
	if title != t.current {
		show.Note("%s", title)
	}
	if skipped := log.Offset - printed; skipped > 0 {
		show.Note("(%d bytes went by too fast; the finished log has them)", skipped)
	}
	fmt.Print(show.ForStdout(log.Text[seen:]))
	t.current = title
}

// Output returns the output command.
func Output(g *session.Global) *cobra.Command {
	var candidate bool
	cmd := cli.NewCommand("output RUN [STEP]", "Print the output of a run or a step")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, run, step := cmd.Context(), args[0], cli.Arg(args, 1)
		if candidate {
			return session.Print(ctx, g, func(s *session.Session) (json.RawMessage, error) { return s.Candidate(ctx, run, step) },
				func(w io.Writer, output json.RawMessage) { show.Verbatim(w, jsonv.Text(output)) })
		}
		output, err := session.Fetch(ctx, g, func(s *session.Session) (io.ReadCloser, error) {
			return session.OpenOutput(ctx, s.Client, run, step, s.Offline != nil)
		})
		if err != nil {
			return err
		}
		return g.PrintOutput(output)
	}
	cmd.Flags().BoolVar(&candidate, "candidate", false, "print what STEP last put up for review, accepted or not")
	return cmd
}
