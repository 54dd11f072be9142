// Package jsloop is the least that an orchestrator on JetStream can do, and so about its ceiling.
//
// A run is stored as submitted and finished, and a step as assigned, started and completed.
// Nothing acts on an event before it is on disk. There is no recovery, validation, retry or lease.
package jsloop

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/bench/internal/load"
)

// Each stream has one subject, of the same name.
const journal, work, reports, outcomes = "journal", "work", "reports", "outcomes"

const submitted, assigned, started, completed, finished = "submitted", "assigned", "started", "completed", "finished"

type event struct {
	Type   string     `json:"type"`
	Run    string     `json:"run"`
	Step   int        `json:"step"`
	Time   int64      `json:"time"`
	Shape  load.Shape `json:"shape,omitempty"`
	Result string     `json:"result,omitempty"`
}

// Loop is a JetStream server in this process, with a writer and its workers. The first error in any of them ends all.
type Loop struct {
	ctx         context.Context
	cancel      context.CancelCauseFunc
	server      *server.Server
	connections []*nats.Conn
	client      jetstream.JetStream
	waiting     sync.Map // from a run to the channel that its end closes
	steps, runs atomic.Int64
}

// Start runs a loop until ctx ends or it is closed. Its server listens on loopback,
// has its store in the empty folder dir, and syncs before it acknowledges.
func Start(ctx context.Context, dir string, workers, slots int) (*Loop, error) {
	s, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, NoLog: true, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true,
	})
	if err != nil {
		return nil, err
	}
	s.Start()
	l := &Loop{server: s}
	l.ctx, l.cancel = context.WithCancelCause(ctx)
	err = l.startClient()
	if err == nil {
		err = l.startWriter()
	}
	for i := 0; i < workers && err == nil; i++ {
		err = l.startWorker(slots)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *Loop) startClient() (err error) {
	if !l.server.ReadyForConnections(30 * time.Second) {
		return errors.New("the NATS server did not start")
	}
	l.client, err = l.connect()
	if err != nil {
		return err
	}
	_, err = l.client.Conn().Subscribe(outcomes, func(m *nats.Msg) {
		if done, ok := l.waiting.LoadAndDelete(string(m.Data)); ok {
			close(done.(chan struct{}))
		}
	})
	return err
}

// Run submits a run and returns once it has finished.
func (l *Loop) Run(id string, shape load.Shape) error {
	done := make(chan struct{})
	l.waiting.Store(id, done)
	l.runs.Add(1)
	l.steps.Add(int64(shape.Steps()))
	l.report(l.client, event{Type: submitted, Run: id, Shape: shape})
	select {
	case <-done:
		return nil
	case <-l.ctx.Done():
		return context.Cause(l.ctx)
	}
}

// Check reads the journal back, which must hold exactly the events of the runs so far.
func (l *Loop) Check() error {
	stream, err := l.client.Stream(l.ctx, journal)
	if err != nil {
		return err
	}
	var events, results int64
	for seq := range stream.CachedInfo().State.LastSeq {
		commit, err := stream.GetMsg(l.ctx, seq+1)
		if err != nil {
			return err
		}
		var group []event
		if err := json.Unmarshal(commit.Data, &group); err != nil {
			return err
		}
		for _, e := range group {
			events++
			if e.Result == load.Payload {
				results++
			}
		}
	}
	if steps, runs := l.steps.Load(), l.runs.Load(); results != steps || events != 2*runs+3*steps {
		return fmt.Errorf("the journal has %d events and %d results, for %d runs of %d steps in all", events, results, runs, steps)
	}
	return nil
}

// Close ends the loop.
func (l *Loop) Close() {
	l.cancel(nil)
	for _, nc := range l.connections {
		nc.Close()
	}
	l.server.Shutdown()
	l.server.WaitForShutdown()
}

func (l *Loop) connect() (jetstream.JetStream, error) {
	nc, err := nats.Connect(l.server.ClientURL(), nats.NoReconnect())
	if err != nil {
		return nil, err
	}
	l.connections = append(l.connections, nc)
	return jetstream.New(nc)
}

// report returns once the writer has stored e.
func (l *Loop) report(js jetstream.JetStream, e event) {
	e.Time = time.Now().UnixNano()
	_, err := js.Conn().RequestWithContext(l.ctx, reports, l.encode(e))
	l.stopOn(err)
}

func (l *Loop) stopOn(err error) {
	if err != nil {
		l.cancel(err)
	}
}

func (l *Loop) encode(v any) []byte {
	data, err := json.Marshal(v)
	l.stopOn(err)
	return data
}

func (l *Loop) decode(data []byte) (e event) {
	l.stopOn(json.Unmarshal(data, &e))
	return e
}

func (l *Loop) startWorker(slots int) error {
	js, err := l.connect()
	if err != nil {
		return err
	}
	queue, err := js.CreateOrUpdateConsumer(l.ctx, work, jetstream.ConsumerConfig{Durable: "workers", AckWait: time.Hour, MaxAckPending: -1})
	if err != nil {
		return err
	}
	assignments := make(chan jetstream.Msg)
	for range slots {
		go l.serveSlot(js, assignments)
	}
	_, err = queue.Consume(func(m jetstream.Msg) {
		select {
		case assignments <- m:
		case <-l.ctx.Done():
		}
	}, jetstream.PullMaxMessages(slots))
	return err
}

func (l *Loop) serveSlot(js jetstream.JetStream, assignments <-chan jetstream.Msg) {
	for {
		select {
		case m := <-assignments:
			a := l.decode(m.Data())
			l.report(js, event{Type: started, Run: a.Run, Step: a.Step})
			l.report(js, event{Type: completed, Run: a.Run, Step: a.Step, Result: load.Payload})
			l.stopOn(m.Ack())
		case <-l.ctx.Done():
			return
		}
	}
}

// maxGroup keeps a commit inside the server's limit on a message.
const maxGroup = 1000

// entry is an event to store, and the report to answer once it is stored, if any.
type entry struct {
	event
	report *nats.Msg
}

type run struct {
	layers           load.Shape
	assigned, active int
}

type writer struct {
	*Loop
	js   jetstream.JetStream
	live map[string]*run
	// decided holds what came in during the last commit. That forms the next, with no timer.
	decided chan []entry
}

func (l *Loop) startWriter() error {
	js, err := l.connect()
	if err != nil {
		return err
	}
	for _, stream := range []jetstream.StreamConfig{
		{Name: journal},
		{Name: work, Retention: jetstream.WorkQueuePolicy, Storage: jetstream.MemoryStorage},
	} {
		if _, err := js.CreateStream(l.ctx, stream); err != nil {
			return err
		}
	}
	w := &writer{Loop: l, js: js, live: map[string]*run{}, decided: make(chan []entry, 4096)}
	go func() { l.stopOn(w.commitAll()) }()
	if _, err := js.Conn().Subscribe(reports, w.receive); err != nil {
		return err
	}
	return js.Conn().Flush()
}

func (w *writer) receive(m *nats.Msg) {
	e := w.decode(m.Data)
	select {
	case w.decided <- append([]entry{{e, m}}, w.fold(e)...):
	case <-w.ctx.Done():
	}
}

// fold applies an event, and returns those that follow from it.
func (w *writer) fold(e event) (next []entry) {
	switch e.Type {
	case submitted:
		w.live[e.Run] = &run{layers: e.Shape}
	case completed:
		w.live[e.Run].active--
	default:
		return nil
	}
	r, now := w.live[e.Run], time.Now().UnixNano()
	if r.active > 0 {
		return nil
	}
	if len(r.layers) == 0 {
		delete(w.live, e.Run)
		return []entry{{event: event{Type: finished, Run: e.Run, Time: now}}}
	}
	r.active, r.layers = r.layers[0], r.layers[1:]
	for range r.active {
		r.assigned++
		next = append(next, entry{event: event{Type: assigned, Run: e.Run, Step: r.assigned, Time: now}})
	}
	return next
}

func (w *writer) commitAll() error {
	for last := uint64(0); ; {
		var entries []entry
		select {
		case entries = <-w.decided:
		case <-w.ctx.Done():
			return nil
		}
		for len(w.decided) > 0 && len(entries) < maxGroup {
			entries = append(entries, <-w.decided...)
		}
		for group := range slices.Chunk(entries, maxGroup) {
			if err := w.commit(group, last); err != nil {
				return err
			}
			last++
		}
	}
}

// commit stores a group as one message, fenced by the last sequence, and only then acts on it.
func (w *writer) commit(group []entry, last uint64) error {
	_, err := w.js.Publish(w.ctx, journal, w.encode(group), jetstream.WithExpectLastSequence(last))
	for _, e := range group {
		switch {
		case err != nil:
			return err
		case e.Type == assigned:
			_, err = w.js.PublishAsync(work, w.encode(e))
		case e.Type == finished:
			err = w.js.Conn().Publish(outcomes, []byte(e.Run))
		default:
			err = e.report.Respond(nil)
		}
	}
	return err
}
