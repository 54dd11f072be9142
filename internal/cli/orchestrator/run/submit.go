package run

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/orchestrator/plans"
	"example.com/rostrum/internal/cli/orchestrator/workspaces"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// request is what a run is started from: a checked plan, with checked inputs.
type request struct {
	source []byte
	plan   *plan.Plan
	inputs map[string]json.RawMessage
	// snapshot is the folder of its workspace, if that is a path.
	snapshot *runs.Bundle
}

func (req *request) submission(key string) runs.Submission {
	return runs.Submission{Plan: req.source, Inputs: runs.InputsOf(req.inputs), Key: key, Snapshot: req.snapshot}
}

// readRequest reads a plan, its inputs and its workspace. With needAll, a missing input is refused.
func readRequest(ctx context.Context, g *session.Global, path string, inputs inputFlags, needAll bool) (*request, error) {
	p, source, err := plans.Read(path)
	if err != nil {
		return nil, err
	}
	req := &request{source: source, plan: p, inputs: map[string]json.RawMessage{}}
	if err := inputs.read(req, path == "-"); err != nil {
		return nil, err
	}
	if _, err := req.plan.Bind(req.inputs); err != nil && needAll {
		return nil, cli.Refuse("%w", err)
	}
	req.snapshot, err = workspaces.Snapshot(ctx, g, path, req.plan.Workspace)
	return req, err
}

// Submit returns the submit command.
func Submit(g *session.Global) *cobra.Command {
	var inputs inputFlags
	var key string
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit PLAN",
		Short: "Hand a plan to the server, and print its run's id once that is on disk",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			req, err := readRequest(cmd.Context(), g, args[0], inputs, true)
			if err != nil {
				return err
			}
			return submit(cmd.Context(), g, req, key, wait)
		},
	}
	inputs.add(cmd.Flags())
	cmd.Flags().StringVar(&key, "key", "", "submit at most once: the same key, plan and inputs return the same run")
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run, and exit with its outcome")
	return cmd
}

func submit(ctx context.Context, g *session.Global, req *request, key string, wait bool) error {
	// With a key it can be sent again, if the server goes away before it answers.
	submission := req.submission(cmp.Or(key, rand.Text()))
	offline := false
	run, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) {
		offline = s.Offline != nil
		return s.Submit(ctx, submission)
	})
	if err != nil {
		return err
	}
	if wait {
		return watch(ctx, g, run.ID)
	}
	if offline && !run.Status.Ended() {
		show.Note("%s", noServer(run.ID))
	}
	return g.Show(run, func(w io.Writer) { fmt.Fprintln(w, run.ID) })
}

func noServer(run string) string {
	return fmt.Sprintf("No server is running, so the run waits for `orchestrator serve` or `orchestrator resume %s`.", run)
}
