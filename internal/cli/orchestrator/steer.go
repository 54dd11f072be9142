package orchestrator

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/runs"
)

func (a *app) questionsCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "questions [RUN]",
		Short: "List the questions and approvals that wait for a person",
		Args:  cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			open, err := fetch(ctx, a, func(s *session) ([]runs.Question, error) { return s.Questions(ctx, optional(args, 0)) })
			if err != nil {
				return err
			}
			return a.show(open, func(w io.Writer) {
				if len(open) == 0 {
					note("No open questions.")
				}
				for _, q := range open {
					fmt.Fprintf(w, "%s  step %s\n  %s\n\n", q.ID, describeQuestion(q), howToSettle(q.ID, q.Kind))
				}
			})
		},
	}
}

// describeQuestion gives all that a person needs in order to reply.
func describeQuestion(q runs.Question) string {
	lines := []string{fmt.Sprintf("%s asks: %s", q.Step, strings.ReplaceAll(q.Text, "\n", "\n  "))}
	for _, criterion := range q.Criteria {
		lines = append(lines, "  - "+criterion)
	}
	if q.Candidate != nil {
		whole := jsonv.Text(q.Candidate)
		shown := lastLines(whole, 40)
		if lines = append(lines, indent(shown)); strings.Join(shown, "\n") != strings.TrimRight(whole, "\n") {
			lines = append(lines, fmt.Sprintf("  All of it: orchestrator output %s %s --candidate", q.Run, shellWord(q.Step)))
		}
	}
	if q.Schema != nil {
		lines = append(lines, "  "+cli.Line(cli.Expected(q), 320))
	}
	return cli.Printable(strings.Join(lines, "\n"))
}

// openQuestion has only the id of one that it can't find, since a token may be
// allowed to answer and not to read. If the id is wrong, the reply will say so.
func openQuestion(ctx context.Context, s *session, id string) runs.Question {
	run := id[:max(0, strings.LastIndexByte(id, '-'))]
	open, _ := s.Questions(ctx, run)
	for _, q := range open {
		if q.ID == id {
			return q
		}
	}
	return runs.Question{ID: id}
}

func (a *app) answerCommand() *cobra.Command {
	var file string
	cmd := &cobra.Command{
		Use:   "answer ID VALUE",
		Short: "Answer a question",
		Long:  "Answer a question. VALUE is text or one of the choices offered, or else JSON if the question's schema asks for anything but a string.",
		Args: func(cmd *cobra.Command, args []string) error {
			if file != "" {
				return cobra.ExactArgs(1)(cmd, args)
			}
			return cobra.ExactArgs(2)(cmd, args)
		},
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			ctx, text := cmd.Context(), optional(args, 1)
			if file != "" {
				if text, err = readValue(file); err != nil {
					return err
				}
			}
			return a.reply(ctx, args[0], "Answered", func(s *session) error {
				return cli.Answer(ctx, s.Client, openQuestion(ctx, s, args[0]), text)
			})
		},
	}
	cmd.Flags().StringVar(&file, "file", "", "read VALUE from `FILE`, or from standard input for -")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w; put -- before a value that starts with a dash", err)
	})
	return cmd
}

func (a *app) approveCommand() *cobra.Command {
	return a.settleCommand("approve ID", "Approve what an approval asks about", "Approved", (*client.Client).Approve)
}

func (a *app) rejectCommand() *cobra.Command {
	return a.settleCommand("reject ID", "Reject it: a review sends the work back, with the note as its finding", "Rejected", (*client.Client).Reject)
}

func (a *app) settleCommand(use, short, done string, settle func(*client.Client, context.Context, string, string) error) *cobra.Command {
	var text string
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.reply(cmd.Context(), args[0], done, func(s *session) error { return settle(s.Client, cmd.Context(), args[0], text) })
		},
	}
	cmd.Flags().StringVar(&text, "note", "", "why; it goes in the ledger")
	return cmd
}

func (a *app) reply(ctx context.Context, question, done string, send func(*session) error) error {
	unserved := false
	run, err := order(ctx, a, func(s *session) (*runs.Run, error) {
		if s.strayToken {
			return nil, cli.Refuse("ROSTRUM_TOKEN is not a token of this data folder: correct it, or unset it to reply as admin")
		}
		if err := send(s); err != nil || s.visit == nil {
			return nil, err
		}
		unserved = true
		// The session's own token may be allowed to reply and not to read.
		return s.visit.Client.Outline(ctx, runs.QuestionRun(question))
	})
	if err != nil {
		return err
	}
	note("%s %s.", done, question)
	if unserved && !run.Status.Ended() {
		note("Carry on with: orchestrator resume %s", run.ID)
	}
	return nil
}

func (a *app) tellCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "tell RUN STEP TEXT",
		Short: "Put a message into an agent's next turn",
		Args:  cobra.ExactArgs(3),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := order(cmd.Context(), a, func(s *session) (any, error) { return nil, s.Tell(cmd.Context(), args[0], args[1], args[2]) })
			if err == nil {
				note("Told %s.", args[1])
			}
			return err
		},
	}
}

func (a *app) cancelCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "cancel RUN [STEP]",
		Short: "Cancel a run, or one step of it",
		Args:  cobra.RangeArgs(1, 2),
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if len(args) == 2 && args[1] == "" {
				return cli.Refuse("STEP is empty; leave it out to cancel the whole run")
			}
			return a.steer(ctx, func(s *session) (*runs.Run, error) {
				if len(args) == 2 {
					run, err := s.CancelStep(ctx, args[0], args[1])
					if err == nil {
						note("Step %s is cancelled.", args[1])
					}
					return run, err
				}
				return s.Cancel(ctx, args[0])
			})
		},
	}
}

func (a *app) pauseCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "pause RUN",
		Short: "Stop a run's agents before their next call, and start nothing more",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.steer(cmd.Context(), func(s *session) (*runs.Run, error) { return s.Pause(cmd.Context(), args[0]) })
		},
	}
}

func (a *app) steer(ctx context.Context, do func(*session) (*runs.Run, error)) error {
	run, err := fetch(ctx, a, do)
	if err != nil {
		return err
	}
	return a.showStatusLine(run)
}

func (a *app) showStatusLine(run *runs.Run) error {
	return a.show(run, func(w io.Writer) { fmt.Fprintln(w, cli.Printable(headline(run))) })
}
