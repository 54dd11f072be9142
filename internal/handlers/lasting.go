package handlers

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"sync"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/handlers/worker"
)

// lasting is what a role keeps from one task to the next: its gateway and its worker. A nil one has neither.
type lasting struct {
	// listeners are on loopback, and the role's sandbox lets its processes reach them.
	listeners []net.Listener
	pool      *worker.Pool
	stops     []func()
}

func (l *lasting) listen() (net.Listener, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fmt.Errorf("listen on loopback: %w", err)
	}
	l.listeners = append(l.listeners, listener)
	return listener, nil
}

func (l *lasting) addresses() (all []string) {
	if l != nil {
		for _, listener := range l.listeners {
			all = append(all, listener.Addr().String())
		}
	}
	return all
}

// start is a taskstate.Role's.
func (l *lasting) start(ctx context.Context, log *slog.Logger) (stop func(), err error) {
	if l.pool != nil {
		if stop, err = l.pool.Start(ctx, log); err != nil {
			l.close()
			return nil, err
		}
		l.stops = append(l.stops, stop)
	}
	return l.close, nil
}

func (l *lasting) fault() error {
	if l.pool == nil {
		return nil
	}
	return l.pool.Fault()
}

// close may be called again.
func (l *lasting) close() {
	for _, stop := range l.stops {
		stop()
	}
	for _, listener := range l.listeners {
		_ = listener.Close()
	}
}

// spareRole is built and started by its first task.
type spareRole struct {
	setup
	mu      sync.Mutex
	log     *slog.Logger
	handler handler
}

func (r *spareRole) start(_ context.Context, log *slog.Logger) (stop func(), _ error) {
	r.log = log
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.lasting.close()
	}, nil
}

// fault finds none while the role is being built, which may take minutes.
func (r *spareRole) fault() error {
	if !r.mu.TryLock() {
		return nil
	}
	defer r.mu.Unlock()
	return r.lasting.fault()
}

func (r *spareRole) handle(ctx context.Context, t *process.Task) (json.RawMessage, error) {
	handle, err := r.build(ctx)
	if err != nil {
		return nil, executor.Permanent(fmt.Errorf("role %s can't work here: %w", r.name, err))
	}
	return handle(ctx, t)
}

func (r *spareRole) build(ctx context.Context) (handler, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.handler != nil {
		return r.handler, nil
	}
	r.lasting.close()
	r.lasting = new(lasting)
	handle, err := kindOf(r.role).build(r.setup)
	if err == nil {
		_, err = r.lasting.start(ctx, r.log)
	}
	if err == nil {
		r.handler = handle
	}
	return handle, err
}
