package inspect

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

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
		get := func(s *session.Session) ([]runs.Log, error) { return s.Logs(ctx, run, step) }
		return session.Print(ctx, g, get, func(w io.Writer, logs []runs.Log) {
			if len(logs) == 0 {
				show.Note("Step %s has logged nothing.", step)
			}
			for _, log := range logs {
				title := logTitle(log)
				if log.Live {
					title += ", still running"
				}
				if len(logs) > 1 || log.Attempt > 1 || log.Review != "" || log.Step != step {
					fmt.Fprintln(w, title)
				}
				show.Verbatim(w, strings.TrimSuffix(log.Text, "\n"))
			}
		})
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
	printed, current := map[string]int64{}, ""
	for ended, offline := false, false; ; {
		logs, err := session.Fetch(ctx, g, func(s *session.Session) ([]runs.Log, error) {
			view, err := s.Run(ctx, run)
			if err != nil {
				return nil, err
			}
			run = view.ID
			offline = s.Offline != nil
			ended = slices.ContainsFunc(view.Steps, func(w runs.Step) bool { return w.ID == step && w.Status.Ended() })
			return s.Logs(ctx, run, step)
		})
		if err != nil {
			return err
		}
		for _, log := range logs {
			title := logTitle(log)
			seen := max(0, printed[title]-log.Offset)
			if seen >= int64(len(log.Text)) {
				continue
			}
			if title != current {
				show.Note("%s", title)
			}
			if skipped := log.Offset - printed[title]; skipped > 0 {
				show.Note("(%d bytes went by too fast; the finished log has them)", skipped)
			}
			fmt.Print(show.ForStdout(log.Text[seen:]))
			printed[title] = log.Offset + int64(len(log.Text))
			current = title
		}
		if offline && !ended {
			return errors.New("no server is running, so the log can't be followed: the step has not ended")
		}
		if ended || !sleep.For(ctx, 400*time.Millisecond) {
			return ctx.Err()
		}
	}
}

// Output returns the output command.
func Output(g *session.Global) *cobra.Command {
	var candidate bool
	cmd := cli.NewCommand("output RUN [STEP]", "Print the output of a run or a step")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		get := (*client.Client).Output
		if candidate {
			get = (*client.Client).Candidate
		}
		return session.Print(cmd.Context(), g, func(s *session.Session) (json.RawMessage, error) {
			return get(s.Client, cmd.Context(), args[0], cli.Arg(args, 1))
		}, func(w io.Writer, output json.RawMessage) { show.Verbatim(w, jsonv.Text(output)) })
	}
	cmd.Flags().BoolVar(&candidate, "candidate", false, "print what STEP last put up for review, accepted or not")
	return cmd
}
