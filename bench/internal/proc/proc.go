// Package proc starts the processes under test and reads what they use. It needs Linux.
package proc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

// Process is a started program.
type Process struct {
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// Group is the processes of one trial, and the folder for their logs and stores.
type Group struct {
	Dir       string
	processes []*Process
}

// Trial calls f with a new folder. Afterwards it ends every process that f started and,
// unless told to keep it, removes the folder. An error gains the ends of their logs.
func Trial(keep bool, f func(*Group) error) error {
	dir, err := os.MkdirTemp("", "rostrum-bench-")
	if err != nil {
		return err
	}
	g := &Group{Dir: dir}
	err = f(g)
	for _, p := range slices.Backward(g.processes) {
		if err != nil {
			err = errors.Join(err, p.logTail())
		}
		p.Stop(p.cmd.SysProcAttr.Pdeathsig)
	}
	if keep {
		fmt.Fprintln(os.Stderr, "kept", dir)
		return err
	}
	return errors.Join(err, os.RemoveAll(dir))
}

// Start runs cmd until the trial ends or the benchmark dies. It then gets its
// Pdeathsig, by default SIGKILL. Output that cmd doesn't take goes to a log.
func (g *Group) Start(cmd *exec.Cmd) (*Process, error) {
	log, err := os.Create(filepath.Join(g.Dir, fmt.Sprintf("%s-%d.log", filepath.Base(cmd.Path), len(g.processes))))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd.Stderr = log
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd, log: log.Name(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait()
		close(p.exited)
	}()
	g.processes = append(g.processes, p)
	return p, nil
}

// Stop signals the process and waits for it to exit.
func (p *Process) Stop(signal syscall.Signal) {
	_ = p.cmd.Process.Signal(signal) // fails only if it has exited already
	<-p.exited
}

// Exited is closed once the process has ended.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Await repeats ready until it returns nil, or the process exits. The pause grows with the time
// spent, so that a short wait is timed closely and a long one puts no load on its subject.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	for start := time.Now(); ; {
		err := ready()
		if err == nil {
			return nil
		}
		select {
		case <-p.exited:
			return fmt.Errorf("%s ended early: %v: %w", filepath.Base(p.cmd.Path), p.cmd.ProcessState, err)
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(time.Millisecond + time.Since(start)/50):
		}
	}
}

func (p *Process) logTail() error {
	text, err := os.ReadFile(p.log)
	if len(text) == 0 {
		return err
	}
	return fmt.Errorf("%s: %s", filepath.Base(p.log), text[max(0, len(text)-600):])
}

// FreePorts returns n different loopback ports that were free a moment ago. They lie below
// 32768, from where Linux gives ports to outgoing connections, which could take one meanwhile.
func FreePorts(n int) ([]string, error) {
	const first, count = 20000, 12768
	var ports []string
	for _, i := range rand.Perm(count) {
		port := fmt.Sprint(first + i)
		l, err := net.Listen("tcp", "127.0.0.1:"+port)
		if err != nil {
			continue
		}
		ports = append(ports, port)
		if len(ports) == n {
			return ports, l.Close()
		}
		_ = l.Close()
	}
	return nil, fmt.Errorf("fewer than %d ports are free from %d to %d", n, first, first+count-1)
}

// tick is the unit of the times in /proc, whatever the kernel's own rate.
const tick = 10 * time.Millisecond

// Usage is what a process has used since it started.
type Usage struct {
	CPU     time.Duration
	PeakRSS int64
}

// Usage fails if the process has exited.
func (p *Process) Usage() (Usage, error) {
	var peakKiB, user, system int64
	status, err := p.after("status", "VmHWM:")
	if err != nil {
		return Usage{}, err
	}
	if _, err := fmt.Sscan(status[0], &peakKiB); err != nil {
		return Usage{}, err
	}
	stat, err := p.after("stat", ")")
	if err != nil {
		return Usage{}, err
	}
	_, err = fmt.Sscan(stat[11]+" "+stat[12], &user, &system)
	return Usage{CPU: time.Duration(user+system) * tick, PeakRSS: peakKiB << 10}, err
}

// after returns the fields that follow mark in one of the process's files in /proc.
func (p *Process) after(file, mark string) ([]string, error) {
	path := fmt.Sprintf("/proc/%d/%s", p.cmd.Process.Pid, file)
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	_, rest, found := strings.Cut(string(text), mark)
	if !found {
		return nil, fmt.Errorf("%s has no %q", path, mark)
	}
	return strings.Fields(rest), nil
}

// Cores calls f, and returns how long it took and how many cores each process kept busy meanwhile.
func Cores(f func() error, processes ...*Process) (time.Duration, []float64, error) {
	before := make([]Usage, len(processes))
	for i, p := range processes {
		var err error
		before[i], err = p.Usage()
		if err != nil {
			return 0, nil, err
		}
	}
	start := time.Now()
	if err := f(); err != nil {
		return 0, nil, err
	}
	took := time.Since(start)
	cores := make([]float64, len(processes))
	for i, p := range processes {
		after, err := p.Usage()
		if err != nil {
			return 0, nil, err
		}
		cores[i] = (after.CPU - before[i].CPU).Seconds() / took.Seconds()
	}
	return took, cores, nil
}
