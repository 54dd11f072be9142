package orchestrator

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// job is a checked plan, with checked inputs.
type job struct {
	source []byte
	plan   *plan.Plan
	inputs map[string]json.RawMessage
	// snapshot is the folder of its workspace, if that is a path.
	snapshot *runs.Bundle
}

func (j *job) submission(key string) runs.Submission {
	return runs.Submission{Plan: j.source, Inputs: runs.InputsOf(j.inputs), Key: key, Snapshot: j.snapshot}
}

func readPlan(path string) (*job, error) {
	source, err := cli.ReadFile(path, plan.MaxBytes)
	if err != nil {
		return nil, err
	}
	if path == "-" {
		path = "<stdin>"
	}
	p, err := plan.Parse(path, source)
	return &job{source: source, plan: p, inputs: map[string]json.RawMessage{}}, err
}

// readJob checks that no input is missing only if these are to be all.
func (a *app) readJob(ctx context.Context, path string, inputs inputFlags, all bool) (*job, error) {
	j, err := readPlan(path)
	if err != nil {
		return nil, err
	}
	if err := inputs.read(j, path == "-"); err != nil {
		return nil, err
	}
	if _, err := j.plan.Bind(j.inputs); err != nil && all {
		return nil, cli.Refuse("%w", err)
	}
	j.snapshot, err = a.takeSnapshot(ctx, path, j.plan.Workspace)
	return j, err
}

func (a *app) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate PLAN",
		Short: "Check a plan, and list every fault",
		Args:  cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			j, err := readPlan(args[0])
			if err != nil {
				return err
			}
			return a.show(j.plan.Stored(), func(w io.Writer) {
				fmt.Fprintf(w, "%s is valid: %s\n", args[0], plural(len(j.plan.Steps), "step"))
			})
		},
	}
}

func (a *app) submitCommand() *cobra.Command {
	var inputs inputFlags
	var key string
	var wait bool
	cmd := &cobra.Command{
		Use:   "submit PLAN",
		Short: "Hand a plan to the server, and print its run's id once that is on disk",
		Args:  cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			j, err := a.readJob(cmd.Context(), args[0], inputs, true)
			if err != nil {
				return err
			}
			return a.submit(cmd.Context(), j, key, wait)
		},
	}
	inputs.add(cmd.Flags())
	cmd.Flags().StringVar(&key, "key", "", "submit at most once: the same key, plan and inputs return the same run")
	cmd.Flags().BoolVar(&wait, "wait", false, "follow the run, and exit with its outcome")
	return cmd
}

func (a *app) submit(ctx context.Context, j *job, key string, wait bool) error {
	// With a key it can be sent again, if the server goes away before it answers.
	submission := j.submission(cmp.Or(key, rand.Text()))
	unserved := false
	run, err := fetch(ctx, a, func(s *session) (*runs.Run, error) {
		unserved = s.visit != nil
		return s.Submit(ctx, submission)
	})
	if err != nil {
		return err
	}
	if wait {
		return a.watch(ctx, run.ID)
	}
	if unserved && !run.Status.Ended() {
		note("%s", noServer(run.ID))
	}
	return a.show(run, func(w io.Writer) { fmt.Fprintln(w, run.ID) })
}

func noServer(run string) string {
	return fmt.Sprintf("No server is running, so the run waits for `orchestrator serve` or `orchestrator resume %s`.", run)
}
