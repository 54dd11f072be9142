package notify

import (
	"container/list"
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"example.com/rostrum/internal/base/sleep"
)

const (
	senders     = 4
	firstWait   = time.Second
	longestWait = 10 * time.Minute
	// maxAge is the age past which a failure is the last.
	maxAge = 24 * time.Hour
	// failureDelay follows each failure, so that a long queue doesn't hammer a receiver that is down.
	failureDelay = 250 * time.Millisecond
)

// The outcomes of a try. Only Failed is followed by another try.
const (
	Delivered = "delivered"
	Failed    = "failed"
	Refused   = "refused"
	Expired   = "expired"
)

// Message is a notification that is waiting to be delivered.
type Message struct {
	ID      string
	Created time.Time
	// Body is called for each try, and Tried after it. An error from Body fails the try.
	Body  func() ([]byte, error)
	Tried func(outcome string, tries int, err error)
}

type pending struct {
	Message
	tries   int
	due     time.Time
	sending bool
}

// Outbox delivers messages, oldest first among those that are due. It keeps them
// only in memory: its user stores them until Tried says that they are done with.
type Outbox struct {
	to   *Endpoint
	wake chan struct{}

	mu        sync.Mutex
	queue     list.List // of *pending
	byID      map[string]*list.Element
	notBefore time.Time // until when the receiver has asked to be left alone
}

// NewOutbox returns an empty outbox.
func NewOutbox(to *Endpoint) *Outbox {
	return &Outbox{to: to, wake: make(chan struct{}, senders), byID: map[string]*list.Element{}}
}

// Add never waits for the receiver.
func (o *Outbox) Add(m Message) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.byID[m.ID] == nil {
		o.byID[m.ID] = o.queue.PushBack(&pending{Message: m})
	}
	o.wakeSender()
}

// wakeSender has a sender that is waiting look at the queue again.
func (o *Outbox) wakeSender() {
	select {
	case o.wake <- struct{}{}:
	default:
	}
}

// Remove makes sure that no further try at a message begins.
func (o *Outbox) Remove(id string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if e := o.byID[id]; e != nil {
		o.queue.Remove(e)
		delete(o.byID, id)
	}
}

// Run delivers until ctx ends.
func (o *Outbox) Run(ctx context.Context) {
	var running sync.WaitGroup
	for range senders {
		running.Go(func() {
			for ctx.Err() == nil {
				p, wait := o.take()
				if p != nil {
					o.wakeSender() // this try may be long, and another sender must watch for what falls due meanwhile
					o.try(ctx, p)
					continue
				}
				select {
				case <-o.wake:
				case <-time.After(wait):
				case <-ctx.Done():
				}
			}
		})
	}
	running.Wait()
}

// take returns a message that is due, or else how long it is until one may be.
func (o *Outbox) take() (_ *pending, wait time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now, wait := time.Now(), longestWait
	if o.notBefore.After(now) {
		return nil, o.notBefore.Sub(now)
	}
	for e := o.queue.Front(); e != nil; e = e.Next() {
		switch p := e.Value.(*pending); {
		case p.sending:
		case p.due.After(now):
			wait = min(wait, p.due.Sub(now))
		default:
			p.sending = true
			return p, 0
		}
	}
	return nil, wait
}

func (o *Outbox) try(ctx context.Context, p *pending) {
	var retryAfter time.Duration
	body, err := p.Body()
	if err == nil {
		retryAfter, err = o.to.post(ctx, p.ID, body)
	}
	if err != nil && ctx.Err() != nil {
		return
	}
	o.postpone(retryAfter)
	outcome := Failed
	switch {
	case err == nil:
		outcome = Delivered
	case errors.Is(err, errGone):
		outcome = Refused
	case time.Since(p.Created) > maxAge:
		outcome = Expired
	}
	p.tries++
	p.Tried(outcome, p.tries, err)
	if outcome != Failed {
		o.Remove(p.ID)
		return
	}
	o.mu.Lock()
	p.sending, p.due = false, time.Now().Add(backoff(p.tries))
	o.mu.Unlock()
	sleep.For(ctx, failureDelay)
}

// postpone puts off every message, since they all go to the receiver that is busy.
func (o *Outbox) postpone(d time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if until := time.Now().Add(min(d, longestWait)); until.After(o.notBefore) {
		o.notBefore = until
	}
}

// backoff is the wait after so many tries.
func backoff(tries int) time.Duration {
	wait := min(firstWait<<min(tries-1, 20), longestWait)
	return wait - rand.N(wait/4)
}
