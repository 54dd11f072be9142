package process

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"example.com/rostrum/internal/attempt/sandbox"
)

const (
	shell = "/bin/sh"

	// awaitStart starts every child's shell code. It waits for an empty line on standard
	// input, which is sent only once the watchdog knows of the group, so no work
	// starts that could be orphaned. It has no newline, to keep line numbers true.
	awaitStart = "read -r _ || exit; "

	defaultGrace = 3 * time.Second
	// outputWait is how long children such as a tee have to finish writing after
	// their script has exited.
	outputWait = 250 * time.Millisecond
)

// job is a shell to run. Its code must start with awaitStart. The functions that take
// its output must not keep the slice.
type job struct {
	args, env      []string
	dir            string
	sandbox        *sandbox.Attempt    // nil for none
	refused        func(reason string) // is told of each host that the sandbox refuses
	grace          time.Duration       // between SIGTERM and SIGKILL; zero for defaultGrace
	begin          func()              // if set, is called just before any of its code runs
	stdin          []byte
	stdout, stderr func([]byte)
}

// child is a started job, which waits for its first line of input.
type child struct {
	pipes
	cmd     *exec.Cmd
	leader  group
	grace   time.Duration
	release func() // from the watchdog and the sandbox, once the group has been stopped
	// interrupted says that the leader was still running when its context ended.
	interrupted bool
}

// start starts j in a new process group, which the watchdog guards. The group is
// a session too, with no terminal, so a program that asks for a password there
// fails at once instead of waiting for ever.
func start(j job) (*child, error) {
	cmd := &exec.Cmd{
		Path: shell, Args: append([]string{"sh"}, j.args...), Env: j.env, Dir: j.dir,
		SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	if _, err := os.Stat(j.dir); j.dir != "" && err != nil {
		return nil, fmt.Errorf("the working directory can't be used: %w", err)
	}
	closeSandbox := func() {}
	p, err := startPiped(cmd, func() (err error) {
		if j.sandbox == nil {
			return cmd.Start()
		}
		closeSandbox, err = j.sandbox.Start(cmd, j.refused)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("start a process: %w", err)
	}
	c := &child{pipes: p, cmd: cmd, leader: group(cmd.Process.Pid), grace: cmp.Or(j.grace, defaultGrace)}
	unwatch, err := sharedWatchdog.watch(c.leader)
	if err != nil {
		closeSandbox()
		c.leader.signal(syscall.SIGKILL)
		_ = cmd.Wait()
		closeAll(p.stdin, p.stdout, p.stderr)
		return nil, err
	}
	c.release = func() { unwatch(); closeSandbox() }
	return c, nil
}

// run runs j until its leader exits or ctx ends. When it returns the group has
// been stopped, and all its output delivered. interrupted says that ctx ended first.
func run(ctx context.Context, j job) (state *os.ProcessState, interrupted bool, err error) {
	c, err := start(j)
	if err != nil {
		return nil, false, err
	}
	if j.begin != nil {
		j.begin()
	}
	go sendInput(c.stdin, j.stdin)
	state, err = c.supervise(ctx, j.stdout, j.stderr)
	return state, c.interrupted, err
}

// supervise is the rest of run, for a caller that writes to the child itself.
func (c *child) supervise(ctx context.Context, stdout, stderr func([]byte)) (*os.ProcessState, error) {
	defer closeAll(c.stdin, c.stdout, c.stderr)
	defer c.release()
	var readers sync.WaitGroup
	readers.Go(func() { readPipe(c.stdout, stdout) })
	readers.Go(func() { readPipe(c.stderr, stderr) })
	drained := whenDone(readers.Wait)
	var waitErr error
	exited := whenDone(func() { waitErr = c.cmd.Wait() })

	stop := c.leader.stopSession
	select {
	case <-ctx.Done():
		c.interrupted = true
	case <-exited:
		select {
		case <-drained:
			stop = c.leader.stop // a script that ends cleanly is spared a search of all processes
		case <-ctx.Done():
		case <-time.After(outputWait):
		}
	}
	stop(exited, c.grace)
	<-exited
	// A process that left the session may hold the pipes open for ever.
	_ = c.stdout.SetReadDeadline(time.Now())
	_ = c.stderr.SetReadDeadline(time.Now())
	<-drained
	if c.cmd.ProcessState == nil {
		return nil, fmt.Errorf("wait for the process: %w", waitErr)
	}
	return c.cmd.ProcessState, nil
}

func whenDone(f func()) <-chan struct{} {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	return done
}
