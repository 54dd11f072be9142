package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/taskstate"
)

const (
	// startTimeout allows for a program that loads a model before it serves.
	startTimeout = 2 * time.Minute
	// exitGrace is how long a program has to exit by itself, once its connection has closed.
	exitGrace = time.Second
	// pongTime is how long a program may be blocked once a handler has ignored a cancel.
	pongTime = 15 * time.Second
)

// program is one process of a worker.
type program struct {
	key     string
	log     *slog.Logger
	printed *printed
	life    context.Context
	// stop has the process end, whatever it is doing.
	stop context.CancelFunc
	// greeted has the protocol that it speaks. retired closes when it takes no more tasks. ended
	// closes once it has gone and all that it sent has been delivered, and how then says why.
	greeted        chan int
	retired, ended chan struct{}
	how            string

	mu        sync.Mutex
	conn      *connection
	receiving sync.WaitGroup
	fault     error // for which it was stopped
	answers   int   // to pings
	attempts  map[int]*attempt
	lastID    int
	// cancelling counts the handlers that have been told to stop, and may turn out not to.
	cancelling       int
	isRetired, isOut bool
}

func (p *Pool) newProgram(only *process.Task) *program {
	w := &program{
		key: rand.Text(), log: p.log, attempts: map[int]*attempt{},
		greeted: make(chan int, 1), retired: make(chan struct{}), ended: make(chan struct{}),
	}
	w.life, w.stop = context.WithCancel(p.life)
	w.printed = &printed{mask: p.mask, show: func(line string) { p.log.Info("the worker printed", "text", line) }}
	if only != nil {
		w.printed.show = func(line string) { only.Logf("%s", line) }
	}
	return w
}

// run lasts as long as the process.
func (w *program) run(runner *process.Runner, t *process.Task, port string) {
	alive, kill := context.WithCancel(context.Background())
	defer kill()
	defer w.stop()
	context.AfterFunc(w.life, func() {
		w.retire()
		w.mu.Lock()
		defer w.mu.Unlock()
		if w.conn == nil {
			kill()
			return
		}
		w.conn.close()
		time.AfterFunc(exitGrace, kill)
	})
	stdout, stderr := w.printed.stream(), w.printed.stream()
	state, err := runner.Keep(alive, t, []string{"ROSTRUM_WORKER_PORT=" + port, "ROSTRUM_WORKER_KEY=" + w.key}, stdout.write, stderr.write)
	stdout.finish()
	stderr.finish()
	w.retire()

	w.mu.Lock()
	w.isOut = true
	if w.conn != nil {
		// A child that has left the group may hold the connection open.
		_ = w.conn.conn.SetReadDeadline(time.Now().Add(exitGrace))
	}
	w.mu.Unlock()
	w.receiving.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	switch {
	case err != nil:
		w.how = fmt.Sprintf("couldn't be run (%v)", err)
	case w.fault != nil:
		w.how = w.fault.Error()
	default:
		w.how = fmt.Sprintf("ended (%s)", state)
	}
	close(w.ended)
}

func (w *program) connect(c *connection, protocol int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isOut || w.life.Err() != nil {
		c.close()
		return
	}
	w.conn = c
	w.greeted <- protocol
	w.receiving.Go(func() {
		w.stopFor(c.receive(w.deliver))
	})
}

func (w *program) stopFor(fault error) {
	w.mu.Lock()
	w.fault = cmp.Or(w.fault, fault)
	w.mu.Unlock()
	w.retire()
	w.stop()
}

// ping stops a process whose other tasks can't be making progress. They would otherwise wait out their timeouts.
func (w *program) ping() {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.answers
	w.conn.send(outgoing{Type: "ping"})
	awake.AfterFunc(pongTime, func() {
		w.mu.Lock()
		silent := w.answers == before
		w.mu.Unlock()
		if silent {
			w.stopFor(errors.New("was stopped, since a handler had blocked its event loop: give blocking work to a thread"))
		}
	})
}

func (w *program) awaitHello(ctx context.Context) error {
	limited, cancel := awake.WithTimeout(ctx, startTimeout)
	defer cancel()
	select {
	case protocol := <-w.greeted:
		if protocol != version {
			return fmt.Errorf("speaks version %d of the protocol, and this executor version %d: upgrade the older of the two", protocol, version)
		}
		return nil
	case <-w.ended:
		return errors.New(w.how + " before it called serve")
	case <-limited.Done():
		if ctx.Err() != nil {
			return fmt.Errorf("was still starting: %w", context.Cause(ctx))
		}
		return fmt.Errorf("didn't call serve within %s", startTimeout)
	}
}

func (w *program) deliver(m incoming) error {
	w.mu.Lock()
	a := w.attempts[m.ID]
	if m.Type == "pong" {
		w.answers++
	}
	w.mu.Unlock()
	if a == nil {
		return nil
	}
	return a.receive(m)
}

// take makes a one of its attempts, unless it takes none just now. A handler that ignores
// a cancel may be blocking all the others, so a new task waits to see that it doesn't.
func (w *program) take(a *attempt) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.isRetired || w.cancelling > 0 {
		return false
	}
	w.lastID++
	a.program, a.id, w.attempts[w.lastID] = w, w.lastID, a
	return true
}

func (w *program) countCancel(n int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.cancelling += n
}

// release forgets an attempt, and stops a retired process after its last.
func (w *program) release(a *attempt) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.attempts, a.id)
	if w.isRetired && len(w.attempts) == 0 {
		w.stop()
	}
}

func (w *program) retire() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.isRetired {
		w.isRetired = true
		close(w.retired)
	}
}

// lost is the error of the attempts that it had when it ended.
func (w *program) lost() error {
	<-w.ended
	return taskstate.Lost("its worker " + w.how)
}
