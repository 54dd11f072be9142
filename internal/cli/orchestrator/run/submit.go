package run

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	flags    cli.SubmitFlags
}

func (req *request) submission(key string) runs.Submission {
	return runs.Submission{
		Plan: req.source, Inputs: runs.InputsOf(req.inputs), Key: key, Snapshot: req.snapshot,
		Labels: req.flags.Labels, Priority: req.flags.Priority,
	}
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

// handFlags are those of a command that hands a run to the server.
type handFlags struct {
	cli.SubmitFlags
	inputs inputFlags
	wait   bool
}

func (f *handFlags) add(flags *pflag.FlagSet) {
	f.inputs.add(flags)
	f.Add(flags)
	flags.String("key", "", "submit at most once: the same key, plan and inputs return the same run")
	flags.BoolVar(&f.wait, "wait", false, "follow the run, and exit with its outcome")
}

// Submit returns the submit command.
func Submit(g *session.Global) *cobra.Command {
	var flags handFlags
	cmd := cli.NewCommand("submit PLAN", "Hand a plan to the server, and print its run's id once that is on disk")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.wait {
			g.BePatient()
		}
		key, err := cli.Key(cmd.Flags())
		if err != nil {
			return err
		}
		req, err := readRequest(cmd.Context(), g, args[0], flags.inputs, true)
		if err != nil {
			return err
		}
		req.flags = flags.SubmitFlags
		return req.submit(cmd.Context(), g, key, flags.wait)
	}
	flags.add(cmd.Flags())
	return cmd
}

// Start returns the command that is submit for a stored plan. The server reads
// the inputs by the plan's schemas, so the token needn't be able to read the plan.
func Start(g *session.Global) *cobra.Command {
	var flags handFlags
	cmd := cli.NewCommand("start NAME", "Start a run of a stored plan, and print its id once that is on disk")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if flags.wait {
			g.BePatient()
		}
		key, err := cli.Key(cmd.Flags())
		if err != nil {
			return err
		}
		texts := inputTexts{}
		if err := flags.inputs.read(texts, false); err != nil {
			return err
		}
		start := runs.Start{Texts: texts, Key: key, Labels: flags.Labels, Priority: flags.Priority}
		return submit(cmd.Context(), g, flags.wait, func(s *session.Session) (*runs.Run, error) { return s.StartPlan(cmd.Context(), args[0], start) })
	}
	flags.add(cmd.Flags())
	return cmd
}

func (req *request) submit(ctx context.Context, g *session.Global, key string, wait bool) error {
	submission := req.submission(key)
	return submit(ctx, g, wait, func(s *session.Session) (*runs.Run, error) { return s.Submit(ctx, submission) })
}

// submit calls send, which must be safe to repeat.
func submit(ctx context.Context, g *session.Global, wait bool, send func(*session.Session) (*runs.Run, error)) error {
	offline := false
	run, err := session.Fetch(ctx, g, func(s *session.Session) (*runs.Run, error) {
		offline = s.NoServer()
		return send(s)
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

// inputFlags give a plan its inputs. Files have a flag of their own, so that no
// VALUE, whoever wrote it, can make the command read one.
type inputFlags struct{ values, files []string }

func (f *inputFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.values, "input", "i", nil, "an input of the plan, as `NAME=VALUE`; repeatable")
	flags.StringArrayVar(&f.files, "input-file", nil, "an input whose value is in a file, as `NAME=FILE`; repeatable")
}

// inputSink takes inputs as they were typed.
type inputSink interface {
	setInput(name, text string) error
	// hasSchema says that an input is known to have one.
	hasSchema(name string) bool
}

// read sets req's inputs. stdinTaken says that the plan came from standard input.
func (f *inputFlags) read(req inputSink, stdinTaken bool) error {
	for _, input := range f.values {
		name, text, ok := strings.Cut(input, "=")
		if !ok {
			return cli.Refuse("-i takes NAME=VALUE, not %.80q", input)
		}
		if err := req.setInput(name, text); err != nil {
			path := strings.TrimPrefix(text, "@")
			if _, statErr := os.Stat(path); statErr == nil && req.hasSchema(name) {
				return cli.Refuse("%w; to read that file, use --input-file %s", err, show.ShellWord(name+"="+path))
			}
			return err
		}
	}
	for _, input := range f.files {
		name, path, ok := strings.Cut(input, "=")
		if !ok {
			return cli.Refuse("--input-file takes NAME=FILE, not %.80q", input)
		}
		if path == "-" && stdinTaken {
			return cli.Refuse("standard input can be read only once: give input %s a file", name)
		}
		stdinTaken = stdinTaken || path == "-"
		text, err := cli.ReadValue(path)
		if err != nil {
			return err
		}
		if err := req.setInput(name, text); err != nil {
			return cli.Refuse("%s: %w", path, err)
		}
	}
	return nil
}

func (req *request) setInput(name, text string) (err error) {
	if req.inputs[name] != nil {
		return cli.Refuse("input %s is given twice", name)
	}
	req.inputs[name], err = req.plan.ParseInput(name, text)
	if err != nil {
		return cli.Refuse("%w", err)
	}
	return nil
}

func (req *request) hasSchema(name string) bool { return req.plan.Inputs[name] != nil }

// inputTexts are inputs that the server is to read.
type inputTexts map[string]string

func (texts inputTexts) setInput(name, text string) error {
	if _, twice := texts[name]; twice {
		return cli.Refuse("input %s is given twice", name)
	}
	if !utf8.ValidString(text) { // JSON would mend it in silence
		return cli.Refuse("input %s is not UTF-8 text", name)
	}
	texts[name] = text
	return nil
}

func (inputTexts) hasSchema(string) bool { return false }
