package process

import (
	"context"
	"os"
	"slices"
	"strings"
)

// Call is one start of a command that has its own protocol, and not a handler's.
type Call struct {
	// Args follow the command's own.
	Args []string
	// Keep names the credentials that it gets, although other processes don't.
	Keep []string
	// Scratch is from MakeScratch. A confined process may write there.
	Scratch string
	// Stdin is sent with a final newline, and then closed.
	Stdin []byte
	// Stdout and Stderr may be called at the same time, and must not keep the slice.
	Stdout, Stderr func([]byte)
}

// Call runs a runner from Command for t, in the directory, environment, group
// and sandbox that Handle would give it, but with no $ROSTRUM_RESULT. It returns
// once the group has been stopped and its output delivered.
func (r *Runner) Call(ctx context.Context, t *Task, c Call) (*os.ProcessState, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	confined, inherited, err := r.confine(t, c.Scratch, t.Log())
	if err != nil {
		return nil, err
	}
	defer confined.Close()
	env, err := environment(inherited, t, "")
	if err != nil {
		return nil, err
	}
	env = slices.DeleteFunc(env, func(entry string) bool { return strings.HasPrefix(entry, "ROSTRUM_RESULT=") })
	for _, name := range c.Keep {
		if value, set := os.LookupEnv(name); set {
			env = append(env, name+"="+value)
		}
	}
	args, err := r.args(t, c.Scratch, env)
	if err != nil {
		return nil, err
	}
	return r.run(ctx, t, job{
		args: slices.Concat(args, c.Args), env: env, dir: t.Dir(), sandbox: confined, stdin: c.Stdin,
		stdout: c.Stdout, stderr: c.Stderr, refused: func(reason string) { t.Logf("[%s]", reason) },
	})
}
