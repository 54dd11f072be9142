// Package shell gives an agent the shell tool, which runs commands in a sandbox.
package shell

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/toolargs"
	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/tempdir"
)

const (
	defaultTimeout = 5 * time.Minute
	// commandBytes is under the 128 KiB that Linux allows one argument.
	commandBytes = 120 << 10

	schema = `{"type":"object","properties":{"command":{"type":"string"}},"required":["command"],"additionalProperties":false}`
)

// Config says what commands may do. The zero value confines them: they
// can't read the home folder but for its toolchains, and have no network.
type Config struct {
	// Timeout limits each command. The default is 5 minutes.
	Timeout time.Duration
	// Env names variables to pass on, besides harmless ones such as PATH and HOME.
	Env []string
	// Allow, unless empty, lists the only programs that a command may name, and
	// Deny those that it may not. They catch mistakes, but don't bind what those
	// programs start in turn.
	Allow, Deny []string
	// Writable are folders that commands may change, besides the working directory
	// and their own. Readable are paths in the home folder that they may read. Hidden
	// are paths that they can't: an attempt fails if one lies in a folder that they may change.
	Writable, Readable, Hidden []string
	// Hosts are those that commands reach, through a proxy, in the patterns of
	// web.Config's Allow. OpenNetwork gives them all of this process's network.
	Hosts       []string
	OpenNetwork bool
	// NoSandbox runs commands with all of this process's access to files and the
	// network, whatever the other fields say.
	NoSandbox bool
}

// New returns the capability. Unless c.NoSandbox is set, it is an error if this
// system can't confine commands; and this process becomes non-dumpable.
func New(c Config) (agent.Capability, error) {
	if c.Timeout < 0 {
		return nil, fmt.Errorf("the shell's timeout must be positive, not %s", c.Timeout)
	}
	c.Timeout = cmp.Or(c.Timeout, defaultTimeout)
	for _, name := range c.Env {
		if name == "" || strings.Contains(name, "=") {
			name, _, _ = strings.Cut(name, "=")
			return nil, fmt.Errorf("the shell's env lists only names, without values: see %q", name)
		}
	}
	for _, program := range slices.Concat(c.Allow, c.Deny) {
		if program == "" || strings.ContainsAny(program, " \t\n*") {
			return nil, fmt.Errorf("the shell's allow and deny list programs, without arguments or patterns: %q is not one", program)
		}
	}
	box, err := c.sandbox()
	if err != nil {
		return nil, err
	}
	return func(_ context.Context, s *agent.Session) (agent.Kit, error) {
		return c.kit(box, s.Task(), s.Dir(), s)
	}, nil
}

// sandbox is nil if c asks for none.
func (c Config) sandbox() (*sandbox.Sandbox, error) {
	if c.NoSandbox {
		return nil, nil
	}
	box, err := sandbox.New(sandbox.Policy{Writable: c.Writable, Readable: c.Readable, Hidden: c.Hidden, Hosts: c.Hosts, OpenNetwork: c.OpenNetwork})
	if err != nil {
		return nil, err
	}
	sandbox.Harden()
	return box, box.Check()
}

func (c Config) kit(box *sandbox.Sandbox, task bus.Task, dir string, s *agent.Session) (agent.Kit, error) {
	temp, err := process.MakeScratch()
	if err != nil {
		return agent.Kit{}, fmt.Errorf("make the shell's temporary folder: %w", err)
	}
	t := &tool{Config: c, session: s, language: "sh", program: process.Program{
		Argv: []string{"/bin/sh", "-c", "--"}, Dir: dir,
		Env: append(process.Minimal(c.Env), "TMPDIR="+temp, "TERM=dumb"),
	}}
	// Models write for bash.
	if bash, err := exec.LookPath("bash"); err == nil {
		t.language, t.program.Argv[0] = "bash", bash
	}
	if box != nil {
		if t.program.Sandbox, err = box.Open(task, dir, temp); err != nil {
			tempdir.Remove(temp)
			return agent.Kit{}, executor.Permanent(err)
		}
		t.program.Env = t.program.Sandbox.Environment(t.program.Env)
	}
	return agent.Kit{
		Tools: []agent.Tool{{Name: "shell", Description: t.describe(), Schema: json.RawMessage(schema), Run: toolargs.Decode(t.run)}},
		Close: func() { t.program.Sandbox.Close(); tempdir.Remove(temp) },
	}, nil
}

// tool is the shell of one attempt.
type tool struct {
	Config
	language string
	program  process.Program // lacks only the command
	session  *agent.Session
}

// describe names no path of the attempt's, so that providers' caches hold across attempts.
func (t *tool) describe() string {
	text := fmt.Sprintf("Run a %s command in the working directory, and get what it prints. Each call has a new shell and no input. "+
		"It is stopped after %s, and background processes end with it. "+
		"$TMPDIR is emptied whenever your work waits, as for each approval, question or delegation: keep what you will need in the working directory.", t.language, t.Timeout)
	if t.program.Sandbox != nil {
		text += " " + t.program.Sandbox.Describe()
	}
	if len(t.Allow) > 0 {
		text += " The only programs allowed: " + strings.Join(t.Allow, ", ") + "."
	}
	if len(t.Deny) > 0 {
		text += " Programs not allowed: " + strings.Join(t.Deny, ", ") + "."
	}
	return text
}

func (t *tool) run(ctx context.Context, args struct{ Command string }) (string, error) {
	switch {
	case strings.TrimSpace(args.Command) == "":
		return "", errors.New("the command is empty")
	case strings.ContainsRune(args.Command, 0):
		return "", errors.New(`the command contains a NUL byte: have printf '\0' make one`)
	case len(args.Command) > commandBytes:
		return "", fmt.Errorf("the command is longer than %d KiB: split it over several calls", commandBytes>>10)
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	}
	if err := (lists{t.Allow, t.Deny}).check(args.Command, 0); err != nil {
		return "", fmt.Errorf("nothing was run: %w", err)
	}

	running, stop := awake.WithTimeout(ctx, t.Timeout)
	defer stop()
	var printed output
	program := t.program
	program.Argv = append(slices.Clone(program.Argv), args.Command)
	// A client that is refused a tunnel shows only the status, so the model is told too.
	var refusals string
	program.Refused = func(reason string) {
		t.session.Logf("[%s]", reason)
		refusals += "\n[" + reason + "]"
	}
	state, stopped, err := program.Run(running, func(p []byte) {
		t.session.Progress()
		printed.add(p)
		if printed.size > maxOutputBytes {
			stop()
		}
	})
	var failure string
	switch {
	case err != nil:
		return "", err
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case printed.size > maxOutputBytes:
		failure = fmt.Sprintf("the command was stopped for printing more than %d MiB: filter its output", maxOutputBytes>>20)
	case stopped:
		failure = fmt.Sprintf("the command timed out after %s and was stopped: do less in one call", t.Timeout)
	case !state.Success():
		failure = state.String()
	default:
		return cmp.Or(printed.String(), "(no output)") + refusals, nil
	}
	return "", errors.New(strings.TrimSpace(failure+"\n"+printed.String()) + refusals)
}
