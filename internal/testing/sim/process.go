package sim

import (
	"iter"
	"slices"
	"time"
)

// process is one life of a program. It can be frozen, cut off and killed.
type process struct {
	w                     *world
	name                  string
	dead                  bool
	frozenUntil, cutUntil time.Duration
	reconnects            uint64
	// outages are the times for which it could hear nothing.
	outages []outage
	// sent numbers its messages, and heard has the highest number from each sender.
	sent  int
	heard map[*process]int
}

type outage struct{ from, to time.Time }

func (w *world) newProcess(name string) *process {
	return &process{w: w, name: name, heard: map[*process]int{}}
}

func (p *process) after(d time.Duration, do func()) { p.w.schedule(p, d, do) }

func (p *process) every(d time.Duration, do func()) {
	p.after(d, func() {
		do()
		p.every(d, do)
	})
}

func (p *process) cutOff() bool { return p.w.Elapsed < p.cutUntil }

func (p *process) freeze(d time.Duration) { p.frozenUntil = max(p.frozenUntil, p.beginOutage(d)) }

func (p *process) cut(d time.Duration) {
	p.cutUntil = max(p.cutUntil, p.beginOutage(d))
	p.after(d, func() { p.reconnects++ })
}

func (p *process) beginOutage(d time.Duration) (until time.Duration) {
	p.outages = append(p.outages, outage{p.w.now(), p.w.now().Add(d)})
	return p.w.Elapsed + d
}

func (p *process) kill() {
	p.dead = true
	// In a step of its own, because a coroutine can't stop itself.
	p.w.schedule(nil, 0, func() { p.w.stopCoroutines(func(q *process) bool { return q == p }) })
}

// coroutine lets production code block. Only one runs at a time, and only within a step.
type coroutine struct {
	process *process
	next    func() (struct{}, bool)
	stop    func()
	yield   func(struct{}) bool
}

// killed unwinds a coroutine whose process has died, so that it does nothing more.
type killed struct{}

func (p *process) spawn(body func()) {
	c := &coroutine{process: p}
	c.next, c.stop = iter.Pull(func(yield func(struct{}) bool) {
		defer func() {
			if cause := recover(); cause != nil && cause != (killed{}) {
				panic(cause)
			}
		}()
		c.yield = yield
		body()
	})
	p.w.parked = append(p.w.parked, c)
	c.wake(0)
}

func (c *coroutine) wake(d time.Duration) {
	c.process.after(d, func() {
		w := c.process.w
		w.running = c
		if _, more := c.next(); !more {
			w.parked = slices.DeleteFunc(w.parked, func(other *coroutine) bool { return other == c })
		}
	})
}

func (c *coroutine) park() {
	if !c.yield(struct{}{}) {
		panic(killed{})
	}
}

// sleep is for coroutines.
func (w *world) sleep(d time.Duration) {
	w.running.wake(d)
	w.running.park()
}

func (w *world) stopCoroutines(ended func(*process) bool) {
	w.parked = slices.DeleteFunc(w.parked, func(c *coroutine) bool {
		if ended(c.process) {
			c.stop()
		}
		return ended(c.process)
	})
}
