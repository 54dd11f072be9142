// Package worker serves a role with a program that is started once, and takes many tasks at a time.
// docs/worker-protocol.md has what the two say to each other.
package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"example.com/rostrum/agent/gateway"
	"example.com/rostrum/bus"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/base/sleep"
)

// longestRestart bounds the pause before a program that keeps dying is started again.
const longestRestart = 5 * time.Second

// Config is what a pool needs.
type Config struct {
	Role   string
	Runner *process.Runner
	// Listener is where the program connects. The pool closes it.
	Listener net.Listener
	// Confined says that Runner has a sandbox. A sandbox is fixed when its process starts, so a task
	// that has a workspace then gets a process of its own.
	Confined bool
	// Gateway is nil if the role lists no models.
	Gateway *gateway.Gateway
	// Secrets are as the role lists them.
	Secrets []string
}

// Pool keeps one process of a role's program ready, and any that it has replaced until their tasks have ended.
type Pool struct {
	Config
	mask    redact.Mask
	log     *slog.Logger
	life    context.Context
	running sync.WaitGroup

	mu       sync.Mutex
	expected map[string]*program // those that have yet to connect, by key
	current  *program
	fault    error // of the last start
}

// New starts nothing.
func New(cfg Config) *Pool {
	return &Pool{Config: cfg, mask: redact.FromEnvironment(os.Environ(), cfg.Secrets).Mask, expected: map[string]*program{}}
}

// Start returns once the program is ready for tasks. From then on it is started again whenever it ends, until stop.
func (p *Pool) Start(ctx context.Context, log *slog.Logger) (stop func(), err error) {
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	p.life, p.log = life, log
	stop = func() {
		end()
		_ = p.Listener.Close()
		p.running.Wait()
	}
	p.running.Go(p.accept)
	first, err := p.start(ctx, nil)
	if err != nil {
		stop()
		return nil, err
	}
	p.offer(first, nil)
	p.running.Go(func() { p.keep(first) })
	return stop, nil
}

// Fault says why the program could not be started again, for as long as that lasts.
func (p *Pool) Fault() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.fault
}

func (p *Pool) offer(ready *program, fault error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.current, p.fault = ready, fault
}

// keep replaces each process that takes no more tasks.
func (p *Pool) keep(last *program) {
	var pause time.Duration
	for {
		began := time.Now()
		if last != nil {
			<-last.retired
		}
		if time.Since(began) > longestRestart {
			pause = 0
		}
		if !sleep.For(p.life, pause) || p.life.Err() != nil {
			return
		}
		pause = min(2*pause+50*time.Millisecond, longestRestart)
		var err error
		if last, err = p.start(p.life, nil); p.life.Err() == nil {
			p.offer(last, err)
		}
	}
}

// Handle has the program carry out t.
func (p *Pool) Handle(ctx context.Context, t *process.Task) (json.RawMessage, error) {
	if err := p.Gateway.CheckRoom(ctx, t); err != nil {
		return nil, err
	}
	a := newAttempt(ctx, t)
	if p.Confined && t.Workspace != nil {
		own, err := p.start(ctx, t)
		if err != nil {
			return nil, err
		}
		defer func() { own.stop(); <-own.ended }() // before its files are saved
		if !own.take(a) {
			return nil, own.lost()
		}
	}
	for a.program == nil {
		p.mu.Lock()
		current := p.current
		p.mu.Unlock()
		if current == nil || !current.take(a) {
			// If it can't start, the executor falls sick, and that ends the wait.
			if err := t.Wait(ctx, 5*time.Millisecond, "waiting for the worker to be ready"); err != nil {
				return nil, err
			}
		}
	}
	a.models = p.Gateway.Open(ctx, t, a)
	output, err := a.run()
	return output, a.models.Close(err)
}

// start starts a process, for one task if that is given, and returns once it has connected.
func (p *Pool) start(ctx context.Context, only *process.Task) (*program, error) {
	w := p.newProgram(only)
	if only == nil {
		only = &process.Task{Task: bus.Task{Role: p.Role}}
	}
	p.mu.Lock()
	p.expected[w.key] = w
	p.mu.Unlock()
	defer p.claim(w.key)
	_, port, _ := net.SplitHostPort(p.Listener.Addr().String())
	p.running.Go(func() { w.run(p.Runner, only, port) })
	if err := w.awaitHello(ctx); err != nil {
		w.stop()
		<-w.ended
		return nil, fmt.Errorf("the worker %w%s", err, w.printed.quote())
	}
	return w, nil
}

// claim returns the process that has the key, once.
func (p *Pool) claim(key string) *program {
	p.mu.Lock()
	defer p.mu.Unlock()
	defer delete(p.expected, key)
	return p.expected[key]
}

func (p *Pool) accept() {
	for {
		conn, err := p.Listener.Accept()
		if err == nil {
			go p.greet(conn)
		} else if !sleep.For(p.life, 100*time.Millisecond) {
			return
		}
	}
}

// greet hands a connection to the process whose key it has. Anyone on the machine may have made it.
func (p *Pool) greet(conn net.Conn) {
	c := newConnection(conn)
	hello, err := c.hello()
	if w := p.claim(hello.Key); err == nil && w != nil {
		w.connect(c, hello.Protocol)
	} else {
		c.close()
	}
}
