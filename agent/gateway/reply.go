package gateway

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
)

// longestReply keeps a reply, once it is packed, within the limit of a checkpoint. Only tests change it.
var longestReply = 48 << 20

const (
	// unreadLimit is how long a stream goes on being written after its program has stopped reading. The SDKs send a call again within 8 s.
	unreadLimit = 10 * time.Second
	// openingHold is how long the events that open a stream wait for the model's first word. Providers send a
	// rate limit or an overload just after them, and until they have been passed on the call can be made again unseen.
	openingHold = 2 * time.Second
)

// reply is a call's, as it arrives. One request at a time reads it, from its start.
type reply struct {
	// recording is set if an earlier attempt made the call, and abandon if this one does. That ends the call, unless it is still wanted.
	recording *recording
	abandon   func() bool
	// twin is as in a recording. The attempt's lock guards it.
	twin bool

	mu       sync.Mutex
	pieces   [][]byte
	size     int
	streamed bool
	// released is how many of the pieces may be read. The end waits for the checkpoint.
	released int
	// opening is how many of them go once openingHold is over.
	opening int
	done    bool
	refusal *refusal
	changed chan struct{}

	// held is how long the call has waited in the gateway, besides any wait that began at holding.
	held    time.Duration
	holding time.Time

	reading bool
	// left is when a reader left that had been given some of it.
	left time.Time
}

func newReply(abandon func() bool) *reply {
	return &reply{abandon: abandon, reading: true, holding: time.Now(), changed: make(chan struct{}, 1)}
}

// frame makes a server-sent event.
func frame(name string, data []byte) []byte {
	event := make([]byte, 0, len(name)+len(data)+16)
	if name != "" && !bytes.ContainsAny([]byte(name), "\r\n") {
		event = fmt.Appendf(event, "event: %s\n", name)
	}
	for line := range bytes.Lines(data) {
		event = append(append(event, "data: "...), line...)
	}
	return append(event, "\n\n"...)
}

func (r *reply) add(piece []byte, streamed bool, stage modelwire.Stage) *agent.CallError {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.size += len(piece); r.size > longestReply {
		return &agent.CallError{Message: fmt.Sprintf("the reply is larger than the gateway's limit of %d MiB", longestReply>>20), Unfinished: true}
	}
	r.pieces, r.streamed = append(r.pieces, piece), streamed
	switch {
	case stage == modelwire.Ending:
	case stage == modelwire.Opening && r.released == 0:
		if r.opening = len(r.pieces); r.opening == 1 {
			time.AfterFunc(openingHold, r.releaseOpening)
		}
	case !r.reading && !r.left.IsZero() && time.Since(r.left) > unreadLimit && r.abandon():
	default:
		r.released = len(r.pieces)
		r.signal()
	}
	return nil
}

func (r *reply) releaseOpening() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.released = max(r.released, r.opening)
	r.signal()
}

func (r *reply) signal() {
	select {
	case r.changed <- struct{}{}:
	default:
	}
}

// shown is for when a try is over. Its answer stands until the next.
func (r *reply) shown() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.opening = 0
	return r.released > 0
}

// withProvider marks the time of a try, until done.
func (r *reply) withProvider() (done func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held, r.holding = r.held+time.Since(r.holding), time.Time{}
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.holding = time.Now()
	}
}

// wasHeld reports whether the call has waited in the gateway for long enough to be what a program gave up on.
func (r *reply) wasHeld() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.held > time.Second || !r.done && !r.holding.IsZero() && time.Since(r.holding) > time.Second
}

// restart is only for a reply that has not been shown.
func (r *reply) restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pieces, r.size = nil, 0
}

// finish releases the end of the reply, or else puts the refusal in its place.
func (r *reply) finish(refused *refusal) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.done, r.refusal = true, refused; refused == nil {
		r.released = len(r.pieces)
	}
	r.signal()
}

// take makes the caller its reader, unless it has one.
func (r *reply) take() (taken bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	taken, r.reading = !r.reading, true
	return taken
}

func (r *reply) awaited() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.reading && !r.done
}

func (r *reply) leave() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reading, r.left = false, time.Time{}
	if r.released > 0 {
		r.left = time.Now()
	}
}

// writeTo passes the reply on as it comes, until the request or the attempt ends. It reports whether all of it went.
func (r *reply) writeTo(request, attempt context.Context, w http.ResponseWriter) bool {
	if r.recording != nil {
		return r.recording.writeTo(w) == nil
	}
	for at := 0; ; {
		r.mu.Lock()
		pieces, streamed, done, refused := r.pieces[at:r.released], r.streamed, r.done, r.refusal
		r.mu.Unlock()
		if request.Err() != nil {
			return false
		}
		if at == 0 {
			setType(w, streamed)
		}
		for _, piece := range pieces {
			if _, err := w.Write(piece); err != nil {
				return false
			}
		}
		if at += len(pieces); refused != nil {
			breakOff(w, refused, at > 0)
			return true
		}
		if len(pieces) > 0 && streamed && http.NewResponseController(w).Flush() != nil {
			return false
		}
		if done {
			return true
		}
		select {
		case <-r.changed:
		case <-request.Done():
		case <-attempt.Done():
			breakOff(w, errEnded, at > 0)
			return false
		}
	}
}

func setType(w http.ResponseWriter, streamed bool) {
	w.Header().Set("Content-Type", "application/json")
	if streamed {
		w.Header().Set("Content-Type", "text/event-stream")
	}
}

// breakOff also breaks the connection of a stream that has begun, or a client that passes over errors would take half a reply for a whole one.
func breakOff(w http.ResponseWriter, refused *refusal, begun bool) {
	if !begun {
		refused.write(w)
		return
	}
	_, _ = w.Write(frame("error", refused.json()))
	_ = http.NewResponseController(w).Flush()
	panic(http.ErrAbortHandler)
}
