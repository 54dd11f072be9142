package process

import (
	"context"
	"io"
	"os"
	"time"

	"example.com/rostrum/internal/attempt/sandbox"
)

// Program is a process that an agent's tool starts. Like a task's, it has a
// group of its own, which can't outlive this process.
type Program struct {
	Argv []string
	// Env is its whole environment.
	Env     []string
	Dir     string
	Sandbox *sandbox.Attempt // nil for none
	// Refused is told of each host that the sandbox refuses.
	Refused func(reason string)
}

func (p Program) job(args []string) job {
	// To os/exec, a nil environment means all of this process's.
	return job{args: args, env: append([]string{}, p.Env...), dir: p.Dir, sandbox: p.Sandbox, refused: p.Refused}
}

// Run runs p with no input until it exits or ctx ends, and then stops its group.
// Both its streams go to output, in order, which must not keep the slice.
// stopped says that ctx ended first, and not merely while leftovers were being stopped.
func (p Program) Run(ctx context.Context, output func([]byte)) (state *os.ProcessState, stopped bool, err error) {
	j := p.job(append([]string{"-c", awaitStart + `exec "$@" </dev/null 2>&1`, "sh"}, p.Argv...))
	j.stdout, j.stderr = output, func([]byte) {}
	return run(ctx, j)
}

// Exchange is Run for a program that is given a line of input, and whose streams stay apart.
func (p Program) Exchange(ctx context.Context, line []byte, stdout, stderr func([]byte)) (state *os.ProcessState, stopped bool, err error) {
	j := p.job(execArgs(p.Argv))
	j.stdin, j.stdout, j.stderr = line, stdout, stderr
	return run(ctx, j)
}

// Server is a running program that is spoken to over its standard streams.
type Server struct {
	Stdin io.WriteCloser
	// Stdout ends once the program has exited and its group has been stopped.
	Stdout io.ReadCloser

	kill    func()
	stopped <-chan struct{}
	state   *os.ProcessState

	log []byte // the end of its standard error
}

// Serve starts p. The caller must call Stop.
func (p Program) Serve() (*Server, error) {
	c, err := start(p.job(execArgs(p.Argv)))
	if err != nil {
		return nil, err
	}
	_, _ = c.stdin.Write([]byte{'\n'}) // ends awaitStart; a child that is gone is noticed below
	ctx, kill := context.WithCancel(context.Background())
	stdout, printed := io.Pipe()
	s := &Server{Stdin: c.stdin, Stdout: stdout, kill: kill}
	s.stopped = whenDone(func() {
		s.state, _ = c.supervise(ctx, func(p []byte) { _, _ = printed.Write(p) }, s.keepLog)
		_ = printed.Close()
	})
	return s, nil
}

func (s *Server) keepLog(p []byte) {
	s.log = append(s.log, p...)
	if len(s.log) > 2*tailBytes {
		s.log = append(s.log[:0], s.log[len(s.log)-tailBytes:]...)
	}
}

// Stop ends the server's input, which asks it to exit, and soon after stops its
// group. It says how the server ended, with the last of its standard error, and
// may be called again.
func (s *Server) Stop() string {
	_ = s.Stdin.Close()
	_ = s.Stdout.Close()
	select {
	case <-s.stopped:
	case <-time.After(2 * outputWait):
	}
	s.kill()
	<-s.stopped
	if log := lastBytes(s.log, 2*reasonBytes); log != "" {
		return s.state.String() + ": " + log
	}
	return s.state.String()
}
