// Package steer has the commands with which a person replies to a run, or stops it.
package steer

import (
	"context"
	"fmt"
	"io"
	"iter"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/orchestrator/run"
	"example.com/rostrum/internal/cli/questions"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// Questions returns the questions command.
func Questions(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("questions [RUN]", "List the questions and approvals that wait for a person")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		get := func(s *session.Session) iter.Seq2[runs.Question, error] {
			return s.ReadQuestions(cmd.Context(), cli.Arg(args, 0))
		}
		count, err := session.PrintList(cmd.Context(), g, get, func(w io.Writer, q runs.Question, _ bool) {
			fmt.Fprintf(w, "%s  step %s\n  %s\n\n", q.ID, questions.Describe(q), questions.HowToReply(q.ID, q.Kind))
		})
		if err == nil && count == 0 && !g.JSON {
			show.Note("No open questions.")
		}
		return err
	}
	return cmd
}

// Answer returns the answer command.
func Answer(g *session.Global) *cobra.Command {
	var file string
	cmd := cli.NewCommand("answer ID VALUE", "Answer a question")
	cmd.Long = "Answer a question. VALUE is text or one of the choices offered, or else JSON if the question's schema asks for anything but a string."
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if file != "" {
			return cobra.ExactArgs(1)(cmd, args)
		}
		return cobra.ExactArgs(2)(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		ctx, text := cmd.Context(), cli.Arg(args, 1)
		if file != "" {
			text, err = cli.ReadValue(file)
			if err != nil {
				return err
			}
		}
		return reply(ctx, g, args[0], "Answered", func(s *session.Session) error {
			return questions.Answer(ctx, s.Client, questions.Find(ctx, s.Client, args[0]), text)
		})
	}
	cmd.Flags().StringVar(&file, "file", "", "read VALUE from `FILE`, or from standard input for -")
	cmd.SetFlagErrorFunc(adviseDashes)
	return cmd
}

// Approve returns the approve command.
func Approve(g *session.Global) *cobra.Command {
	return verdictCommand(g, "approve ID", "Approve what an approval asks about", "Approved", (*client.Client).Approve)
}

// Reject returns the reject command.
func Reject(g *session.Global) *cobra.Command {
	return verdictCommand(g, "reject ID", "Reject it: a review sends the work back, with the note as its finding", "Rejected", (*client.Client).Reject)
}

func verdictCommand(g *session.Global, use, short, done string, give func(*client.Client, context.Context, string, string) error) *cobra.Command {
	var note string
	cmd := cli.NewCommand(use, short)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return reply(cmd.Context(), g, args[0], done, func(s *session.Session) error { return give(s.Client, cmd.Context(), args[0], note) })
	}
	cmd.Flags().StringVar(&note, "note", "", "why; it goes in the ledger")
	return cmd
}

func reply(ctx context.Context, g *session.Global, question, done string, send func(*session.Session) error) error {
	stopped, err := session.Change(ctx, g, func(s *session.Session) (*runs.Run, error) {
		return replyIn(ctx, s, runs.QuestionRun(question), send)
	})
	if err != nil {
		return err
	}
	show.Note("%s %s.", done, question)
	noteResume(g, stopped)
	return nil
}

// replyIn calls send. With no server running it also returns the run, which nothing is then carrying on.
func replyIn(ctx context.Context, s *session.Session, id string, send func(*session.Session) error) (*runs.Run, error) {
	if s.UnknownToken {
		return nil, cli.Refuse("ROSTRUM_TOKEN is not a token of this data folder: correct it, or unset it to reply as admin")
	}
	if err := send(s); err != nil || s.Offline == nil {
		return nil, err
	}
	// The session's own token may be allowed to reply and not to read.
	return s.Offline.Client.Outline(ctx, id)
}

// noteResume takes nil for a run that is being carried on.
func noteResume(g *session.Global, stopped *runs.Run) {
	if stopped != nil && !stopped.Status.Ended() {
		show.Note("Carry on with: %s", run.HowToResume(g, stopped))
	}
}

func adviseDashes(_ *cobra.Command, err error) error {
	return fmt.Errorf("%w; put -- before a value that starts with a dash", err)
}

// Tell returns the tell command.
func Tell(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("tell RUN STEP TEXT", "Put a message into an agent's next turn")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		_, err := session.Change(cmd.Context(), g, func(s *session.Session) (any, error) { return nil, s.Tell(cmd.Context(), args[0], args[1], args[2]) })
		if err == nil {
			show.Note("Told %s.", args[1])
		}
		return err
	}
	return cmd
}

// Cancel returns the cancel command.
func Cancel(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("cancel RUN [STEP]", "Cancel a run, or one step of it")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if len(args) == 2 && args[1] == "" {
			return cli.Refuse("STEP is empty; leave it out to cancel the whole run")
		}
		return session.Print(ctx, g, func(s *session.Session) (*runs.Run, error) {
			if len(args) == 1 {
				return s.Cancel(ctx, args[0])
			}
			run, err := s.CancelStep(ctx, args[0], args[1])
			if err == nil {
				show.Note("Step %s is cancelled.", args[1])
			}
			return run, err
		}, show.StatusLine)
	}
	return cmd
}

// Pause returns the pause command.
func Pause(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("pause RUN", "Stop a run's agents before their next call, and start nothing more")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return session.Print(cmd.Context(), g, func(s *session.Session) (*runs.Run, error) { return s.Pause(cmd.Context(), args[0]) }, show.StatusLine)
	}
	return cmd
}
