package rig

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/programs"
)

// Killed is the exit status of a process that a signal ended.
const Killed = -1

// Process is a program that a test runs. If it still runs when the test ends, it
// is killed; if the test failed, what it printed is logged.
type Process struct {
	// Cmd may be changed until Start.
	Cmd *exec.Cmd

	rig *Rig
	// Files, because a pipe would keep Wait waiting for any orphan that inherited it.
	stdout, stderr *os.File
	exited         chan struct{}
}

// Command prepares any program that package programs builds.
func (r *Rig) Command(program string, args ...string) *Process {
	r.t.Helper()
	p := &Process{Cmd: exec.Command(programs.Path(r.t, program), args...), rig: r, exited: make(chan struct{})}
	for _, output := range []**os.File{&p.stdout, &p.stderr} {
		file, err := os.CreateTemp(r.outputs, program)
		expect.NoError(r.t, err)
		r.t.Cleanup(func() { _ = file.Close() })
		*output = file
	}
	p.Cmd.Dir, p.Cmd.Stdout, p.Cmd.Stderr = r.Dir, p.stdout, p.stderr
	// With no controlling terminal, nothing can reach the developer's.
	p.Cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p.Cmd.Env = []string{}
	for name, value := range r.Env {
		p.Cmd.Env = append(p.Cmd.Env, name+"="+value)
	}
	return p
}

// Start starts an orchestrator command.
func (r *Rig) Start(args ...string) *Process {
	r.t.Helper()
	return r.Command("orchestrator", args...).Start()
}

// Do runs an orchestrator command, which must exit with status.
func (r *Rig) Do(status int, args ...string) *Process {
	r.t.Helper()
	return r.Start(args...).Exits(status)
}

// Start starts the process.
func (p *Process) Start() *Process {
	t := p.rig.t
	t.Helper()
	expect.NoError(p.rig.t, p.Cmd.Start())
	go func() {
		_ = p.Cmd.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	t.Cleanup(func() {
		_ = p.Cmd.Process.Kill()
		<-p.exited
		if strings.Contains(p.Stderr(), "WARNING: DATA RACE") {
			t.Errorf("%s has a data race", p)
		}
		if t.Failed() {
			t.Logf("%s: %s\nstdout: %.2000s\nstderr: %.8000s", p, p.Cmd.ProcessState, p.Stdout(), p.Stderr())
		}
	})
	return p
}

func (p *Process) String() string {
	return "`" + filepath.Base(p.Cmd.Path) + " " + strings.Join(p.Cmd.Args[1:], " ") + "`"
}

// Signal signals the process, and none of its children.
func (p *Process) Signal(signal syscall.Signal) *Process {
	p.rig.t.Helper()
	expect.NoError(p.rig.t, p.Cmd.Process.Signal(signal))
	return p
}

// Kill sends SIGKILL, and waits for the process to go.
func (p *Process) Kill() {
	p.rig.t.Helper()
	p.Signal(syscall.SIGKILL).Exits(Killed)
}

// Exits waits for the process to end, which must be with status.
func (p *Process) Exits(status int) *Process {
	t := p.rig.t
	t.Helper()
	select {
	case <-p.exited:
	case <-time.After(p.rig.ExitTimeout):
		t.Fatalf("%s is still running after %s", p, p.rig.ExitTimeout)
	}
	if got := p.Cmd.ProcessState.ExitCode(); got != status {
		t.Fatalf("%s exited with %d, want %d", p, got, status)
	}
	return p
}

// Ended reports whether the process has ended, and if so with what status.
func (p *Process) Ended() (status int, ended bool) {
	select {
	case <-p.exited:
		return p.Cmd.ProcessState.ExitCode(), true
	default:
		return 0, false
	}
}

// Address returns the word that follows label in standard error. It is "" until
// then, and once the process has ended, when its port may be a stranger's.
func (p *Process) Address(label string) string {
	if p == nil {
		return ""
	}
	_, rest, _ := strings.Cut(p.Stderr(), label)
	end := strings.IndexAny(rest, " \n")
	if _, ended := p.Ended(); ended || end < 0 {
		return ""
	}
	return rest[:end]
}

// Stdout is what the process has written to standard output so far.
func (p *Process) Stdout() string { return p.read(p.stdout) }

// Stderr is what the process has written to standard error so far.
func (p *Process) Stderr() string { return p.read(p.stderr) }

func (p *Process) read(file *os.File) string {
	data, err := os.ReadFile(file.Name())
	expect.NoError(p.rig.t, err)
	return string(data)
}

// Prints checks the whole of standard output.
func (p *Process) Prints(want string) *Process {
	p.rig.t.Helper()
	if got := p.Stdout(); got != want {
		p.rig.t.Errorf("%s printed %.500q, want %.500q", p, got, want)
	}
	return p
}

// Shows checks that standard output has each of parts. Any run of white space
// counts as one space, so that the widths of columns don't matter.
func (p *Process) Shows(parts ...string) *Process {
	p.rig.t.Helper()
	return p.has("output", strings.Join(strings.Fields(p.Stdout()), " "), parts)
}

// Says checks that standard error has each of parts.
func (p *Process) Says(parts ...string) *Process {
	p.rig.t.Helper()
	return p.has("error", p.Stderr(), parts)
}

func (p *Process) has(stream, text string, parts []string) *Process {
	p.rig.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			p.rig.t.Errorf("the standard %s of %s lacks %q", stream, p, part)
		}
	}
	return p
}

// Await waits until standard error has text.
func (p *Process) Await(text string) *Process {
	p.rig.t.Helper()
	p.rig.Until(p.String()+" to say "+text, func() bool {
		_, ended := p.Ended()
		said := strings.Contains(p.Stderr(), text)
		if ended && !said {
			p.rig.t.Fatalf("%s ended without saying %q", p, text)
		}
		return said
	})
	return p
}

// JSON decodes the standard output of p, which must be exactly one value.
func JSON[T any](p *Process) (v T) {
	p.rig.t.Helper()
	if err := json.Unmarshal([]byte(p.Stdout()), &v); err != nil {
		p.rig.t.Fatalf("the output of %s: %v", p, err)
	}
	return v
}
