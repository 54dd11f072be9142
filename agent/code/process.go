package code

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/internal/base/awake"
)

// processName, as a process's first argument, makes it a script's.
const processName = "rostrum-script"

// The executor sends a job, and then an answer to each call. The script's
// process sends events. Each is a line of JSON.
type (
	job struct {
		Source           string
		Tools            []string
		Steps, MemoryMiB int
	}
	answer struct {
		Text   string
		Failed bool
	}
	event struct {
		Printed   string          `json:",omitempty"`
		Tool      string          `json:",omitempty"`
		Arguments json.RawMessage `json:",omitempty"`
		Failure   string          `json:",omitempty"`
		Done      bool            `json:",omitempty"`
	}
)

// process is the executor's end of a script.
type process struct {
	limits Config
	left   time.Duration
	cmd    *exec.Cmd
	in     io.Writer
	out    *bufio.Scanner
	stderr prefixBuffer
}

func start(ctx context.Context, limits Config) (*process, error) {
	self, err := executable()
	if err != nil {
		return nil, err
	}
	p := &process{limits: limits, left: limits.Timeout, cmd: exec.CommandContext(ctx, self)}
	// Few threads and one arena for C keep the address space, which is capped, for values.
	p.cmd.Args, p.cmd.Env = []string{processName}, []string{"GOMAXPROCS=2", "MALLOC_ARENA_MAX=1"}
	// In a group of its own, it is spared the Ctrl-C that starts a drain.
	p.cmd.Stderr, p.cmd.SysProcAttr = &p.stderr, &syscall.SysProcAttr{Setpgid: true}
	if p.in, err = p.cmd.StdinPipe(); err != nil {
		return nil, err
	}
	out, err := p.cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	p.out = bufio.NewScanner(out)
	p.out.Buffer(nil, 8*maxArguments) // JSON may take six bytes for one
	return p, p.cmd.Start()
}

// exchange sends message, unless it is nil, and waits for the next event. Only
// this wait counts against the timeout.
func (p *process) exchange(message any) (e event, err error) {
	stop := awake.AfterFunc(p.left, func() { _ = p.cmd.Process.Kill() })
	if message != nil {
		_ = json.NewEncoder(p.in).Encode(message) // if the process has died, the read says why
	}
	var received bool
	// Another package's init may have printed something first.
	for !received && p.out.Scan() {
		line, ours := strings.CutPrefix(p.out.Text(), processName)
		received = ours && json.Unmarshal([]byte(line), &e) == nil
	}
	switch p.left = stop(); {
	case p.left == 0:
		return e, fmt.Errorf("the script was stopped at the time limit of %s (the role's code.timeout)", p.limits.Timeout)
	case !received:
		return e, p.exitError()
	}
	return e, nil
}

// outOfMemoryMessage matches what a Go program prints when it can't have more memory.
var outOfMemoryMessage = regexp.MustCompile(`out of memory|cannot allocate|failed to allocate|stack overflow|pthread_create failed|address space collisions`)

func (p *process) exitError() error {
	p.stop()
	if outOfMemoryMessage.Match(p.stderr) {
		return outOfMemory(p.limits.MemoryMiB)
	}
	reason, _, _ := strings.Cut(string(p.stderr), "\n")
	return fmt.Errorf("the script's process died (%s) %s", p.cmd.ProcessState, reason)
}

func outOfMemory(limit int) error {
	return fmt.Errorf("the script was stopped at the memory limit of %d MiB (the role's code.memory_mib)", limit)
}

// stop may be called again.
func (p *process) stop() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}

// prefixBuffer keeps the start of what is written to it.
type prefixBuffer []byte

func (b *prefixBuffer) Write(p []byte) (int, error) {
	*b = append(*b, p[:min(len(p), 2048-len(*b))]...)
	return len(p), nil
}
