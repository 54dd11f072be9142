package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/base/ownenv"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/taskstate"
)

// Confine holds the runner's processes to p. They may also write in their
// working directory, and in folders of their own. It must be called before
// Handle, and fails where p can't be enforced.
func (r *Runner) Confine(p sandbox.Policy) (err error) {
	if r.program != "" {
		p.Programs = append(slices.Clip(p.Programs), r.program)
	}
	if r.sandbox, err = sandbox.New(p); err != nil {
		return err
	}
	return r.sandbox.Check()
}

// ConfineReviews is Confine for only the reviews of an agent's work, which run what
// the agent wrote. Where p can't be enforced, they alone fail.
func (r *Runner) ConfineReviews(p sandbox.Policy) (err error) {
	r.sandbox, err = sandbox.New(p)
	r.onlyReviews = true
	return err
}

// confine returns the sandbox of t's process, if it has one, and the variables that the process inherits.
func (r *Runner) confine(t *Task, scratch string, log io.Writer) (*sandbox.Attempt, []string, error) {
	reviewing := t.Script != "" && t.Review != nil && t.Review.ByAgent
	env := ownenv.WithoutHookSecrets(r.inherited)
	if r.sandbox == nil || r.onlyReviews && !reviewing {
		return nil, env, nil
	}
	confined, err := r.sandbox.Open(t.Task, t.Dir(), scratch)
	if err != nil {
		return nil, nil, executor.Permanent(r.explain(t, err))
	}
	if reviewing {
		env = r.withoutSecrets(env, t, log)
	}
	return confined, confined.Environment(env), nil
}

// withoutSecrets is what a review of an agent's work inherits. Tests that lack
// something seldom say why, so the log names each key that would give it back.
func (r *Runner) withoutSecrets(env []string, t *Task, log io.Writer) []string {
	var withheld []string
	env = slices.DeleteFunc(env, func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		secret := len(redact.SecretsIn(name, value)) > 0 && !slices.Contains(r.listed, name)
		if secret {
			withheld = append(withheld, name)
		}
		return secret
	})
	note := "this review runs an agent's work, so it is confined. Role " + t.Role +
		" opens hosts and this machine's services under `network`, and the home folder under `readable`"
	if withheld != nil {
		note += ". It gets " + strings.Join(withheld, ", ") + " only if the role lists them under `secrets`"
	}
	_, _ = fmt.Fprintf(log, "[%s]\n", note)
	return env
}

// explain says why a role that asked for no sandbox needs one, and where its setting goes.
func (r *Runner) explain(t *Task, err error) error {
	if !r.onlyReviews {
		return err
	}
	setting := "sandbox: none"
	if errors.Is(err, sandbox.ErrUnavailable) && sandbox.Check() == nil {
		setting = "network: true"
	}
	return fmt.Errorf("this review runs an agent's work, so it must be confined, but %w. In a roles file, that is roles: {%s: {shell: {}, %s}}", err, t.Role, setting)
}

// run runs j for t, and says so if the system turns out unable to confine it.
func (r *Runner) run(ctx context.Context, t *Task, j job) (*os.ProcessState, error) {
	j.grace, j.begin = r.grace, taskstate.Of(t).Begin
	state, _, err := run(ctx, j)
	if errors.Is(err, sandbox.ErrUnavailable) {
		err = executor.Permanent(r.explain(t, errors.Unwrap(err)))
	}
	return state, err
}
