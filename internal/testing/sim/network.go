package sim

import (
	"slices"
	"time"

	"example.com/rostrum/bus/wire"
)

const (
	callTimeout = 700 * time.Millisecond
	ackWait     = 2 * time.Second
)

// send has the receiver run deliver: once, twice or never, and in no set order.
func (p *process) send(to *process, deliver func()) {
	w := p.w
	if p.cutOff() || w.strikes(MessageDropped, 20) {
		return
	}
	p.sent++
	number := p.sent
	post := func() {
		delay := w.upTo(4 * time.Millisecond)
		if w.strikes(MessageDelayed, 20) {
			delay = w.upTo(pick(w, time.Second, 2*lease))
		}
		to.after(delay, func() {
			if to.cutOff() {
				return
			}
			if number < to.heard[p] {
				w.Tally[MessageReordered]++
			}
			to.heard[p] = max(to.heard[p], number)
			deliver()
		})
	}
	post()
	if w.strikes(MessageDuplicated, 15) {
		post()
	}
}

// handler is what an owner does with a request. It may never reply.
type handler[T any] func(o *orchestrator, reply func(T))

// broadcast asks all who think that they own the journal, as an executor's call does.
func broadcast[T any](from *process, serve handler[T], hear func(T)) {
	for _, o := range from.w.owners() {
		ask(from, o, serve, hear)
	}
}

// askOne asks any one of them, as a call to the API does.
func askOne[T any](from *process, serve handler[T], hear func(T)) {
	if owners := from.w.owners(); len(owners) > 0 {
		ask(from, pick(from.w, owners...), serve, hear)
	}
}

func ask[T any](from *process, o *orchestrator, serve handler[T], hear func(T)) {
	from.send(o.process, func() {
		serve(o, func(answer T) { o.send(from, func() { hear(answer) }) })
	})
}

// untilAnswered repeats a request until it is answered, and takes the first answer.
func untilAnswered[T any](from *process, route func(*process, handler[T], func(T)), serve handler[T], done func(T)) {
	answered := false
	var try func()
	try = func() {
		if answered {
			return
		}
		route(from, serve, func(answer T) {
			if !answered {
				answered = true
				done(answer)
			}
		})
		from.after(callTimeout, try)
	}
	try()
}

func (w *world) owners() []*orchestrator {
	return slices.DeleteFunc(slices.Clone(w.orchestrators), func(o *orchestrator) bool { return o.dead || !o.serving })
}

// queue is WORK. It refuses an offer that it holds, and delivers one again
// unless that is acknowledged in time.
type queue struct {
	*process
	offers []*queued
}

type queued struct {
	wire.Offer
	hiddenUntil time.Duration
}

func (q *queue) publish(offer wire.Offer) {
	if !slices.ContainsFunc(q.offers, func(held *queued) bool { return held.Offer == offer }) {
		q.offers = append(q.offers, &queued{Offer: offer})
		x := pick(q.w, q.w.executors...)
		x.after(0, x.pull)
	}
}

func (q *queue) deliver(x *executor, most int) {
	for _, held := range q.offers {
		if most > 0 && held.Role == x.from.Role && held.hiddenUntil <= q.w.Elapsed {
			most--
			held.hiddenUntil = q.w.Elapsed + ackWait
			q.send(x.process, func() { x.admit(held) })
		}
	}
}

func (q *queue) acknowledge(done *queued) {
	q.offers = slices.DeleteFunc(q.offers, func(held *queued) bool { return held == done })
}
