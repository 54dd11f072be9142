package api

import (
	"bytes"
	linked "container/list"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Bounds on what deliveries to webhooks can tie up. Anybody can send one, and most
// can't be told from a good one before their last byte.
const (
	// So many are read at once, and so many wait to be refused. Together they are well below maxConnections.
	maxUploads = 512
	maxRefused = 2048
	chunkSize  = 64 << 10
	// An upload needs one of largeUploads places to go past smallChunks.
	smallChunks  = 2
	largeUploads = 4
	// One with a place that takes longer than slowAfter over progressChunks may lose it to another.
	slowAfter      = 2 * time.Second
	progressChunks = 16
	// These leave the processor to the runs. The bytes are those of large bodies, and again of refused ones.
	refusalsPerSecond = 250
	refusalsAtOnce    = 1000
	longestRefusal    = 2 * time.Second
	bytesPerSecond    = 64 << 20
	// discardTimeout is how long the rest of a refused body is read.
	discardTimeout = 10 * time.Second
)

var errDropped = errors.New("too many deliveries are arriving at once, and this one was among the slowest: send it again")

// intake reads deliveries in bounded memory. When it is full it drops an old upload, and never refuses the new
// one: a good delivery arrives at once, so it gets through however many slow ones there are.
type intake struct {
	refusals, reading, discarding *rate.Limiter

	mu sync.Mutex
	// unverified and refused hold uploads, oldest first.
	unverified, refused linked.List
	large               []*upload // that have a place
	waiting             []*upload // for one. The last is served first
}

func newIntake() *intake {
	return &intake{
		refusals: rate.NewLimiter(refusalsPerSecond, refusalsAtOnce),
		reading:  rate.NewLimiter(bytesPerSecond, bytesPerSecond), discarding: rate.NewLimiter(bytesPerSecond, bytesPerSecond),
	}
}

// upload is one delivery on its way in.
type upload struct {
	*intake
	// ctx ends when it is dropped.
	ctx       context.Context
	cancel    context.CancelFunc
	interrupt func() // fails the reading of its body, now and later
	placed    chan struct{}

	// These are under the intake's lock. list is nil once it can't be dropped.
	list    *linked.List
	element *linked.Element
	slow    bool
}

// begin admits an upload, on which the caller must call end.
func (in *intake) begin(ctx context.Context, interrupt func()) *upload {
	u := &upload{intake: in, interrupt: interrupt, placed: make(chan struct{})}
	u.ctx, u.cancel = context.WithTimeout(ctx, bodyTimeout)
	in.mu.Lock()
	defer in.mu.Unlock()
	u.list, u.element = &in.unverified, in.unverified.PushBack(u)
	dropOldestPast(&in.unverified, maxUploads)
	return u
}

func dropOldestPast(uploads *linked.List, most int) {
	if uploads.Len() > most {
		uploads.Front().Value.(*upload).dropLocked()
	}
}

// moveLocked reports false for an upload that is in no list.
func (u *upload) moveLocked(to *linked.List) bool {
	if u.list == nil {
		return false
	}
	u.list.Remove(u.element)
	if u.list = to; to != nil {
		u.element = to.PushBack(u)
	}
	return true
}

func (u *upload) dropLocked() {
	if u.moveLocked(nil) {
		u.cancel()
		u.interrupt()
	}
}

func (u *upload) locked(f func()) {
	u.mu.Lock()
	defer u.mu.Unlock()
	f()
}

// end lets go of the upload's place, and of the connection of one that was not read.
func (u *upload) end() {
	u.locked(func() { u.dropLocked(); u.leavePlaceLocked() })
	u.cancel()
}

func (u *upload) leavePlaceLocked() {
	self := func(other *upload) bool { return other == u }
	u.large, u.waiting = slices.DeleteFunc(u.large, self), slices.DeleteFunc(u.waiting, self)
	u.sharePlacesLocked()
}

// sharePlacesLocked gives out the places that are free, and frees those of slow uploads for any that still wait.
func (in *intake) sharePlacesLocked() {
	for last := len(in.waiting) - 1; last >= 0 && len(in.large) < largeUploads; last-- {
		close(in.waiting[last].placed)
		in.large, in.waiting = append(in.large, in.waiting[last]), slices.Delete(in.waiting, last, last+1)
	}
	wanted := len(in.waiting)
	for _, u := range in.large {
		if u.ctx.Err() != nil {
			wanted-- // it is leaving
		}
	}
	for _, u := range in.large {
		if wanted > 0 && u.slow && u.list != nil {
			u.dropLocked()
			wanted--
		}
	}
}

// chunks spares the garbage collector the bodies of a flood.
var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

// signature is written a body, and then says whether that was signed.
type signature interface {
	io.Writer
	Verify() error
}

// read returns a body if it was signed. From then on the upload can't be dropped, and it keeps any place until its end.
func (u *upload) read(body io.Reader, signed signature) ([]byte, error) {
	var pieces [][]byte
	defer func() {
		for _, piece := range pieces {
			chunks.Put((*[chunkSize]byte)(piece[:chunkSize]))
		}
	}()
	var err error
	var slow *time.Timer
	for n := 0; err == nil; n++ {
		if n == smallChunks {
			if !u.awaitPlace() {
				return nil, errDropped
			}
			slow = time.AfterFunc(slowAfter, func() { u.locked(func() { u.slow = true; u.sharePlacesLocked() }) })
			defer slow.Stop()
		} else if n > smallChunks && n%progressChunks == 0 {
			slow.Reset(slowAfter)
			u.locked(func() { u.slow = false })
		}
		if n >= smallChunks && u.reading.WaitN(u.ctx, chunkSize) != nil {
			return nil, errDropped
		}
		var piece []byte
		piece, err = fill(body, chunks.Get().(*[chunkSize]byte)[:])
		pieces = append(pieces, piece)
		_, _ = signed.Write(piece)
	}
	if u.ctx.Err() != nil {
		return nil, errDropped
	}
	if !errors.Is(err, io.EOF) {
		return nil, err
	}
	if err := signed.Verify(); err != nil {
		return nil, problem(http.StatusUnauthorized, "%v", err)
	}
	var kept bool
	if u.locked(func() { kept = u.moveLocked(nil) }); !kept {
		return nil, errDropped
	}
	return bytes.Join(pieces, nil), nil
}

// fill is not io.ReadFull, which gives the same error for a body's end as for one that is cut short.
func fill(r io.Reader, chunk []byte) (filled []byte, err error) {
	size := 0
	for size < len(chunk) && err == nil {
		var n int
		n, err = r.Read(chunk[size:])
		size += n
	}
	return chunk[:size], err
}

func (u *upload) awaitPlace() bool {
	u.locked(func() { u.waiting = append(u.waiting, u); u.sharePlacesLocked() })
	select {
	case <-u.placed:
		return true
	case <-u.ctx.Done():
		return false
	}
}

// refuse calls answer in the upload's turn, and then reads the rest of its body for a while. Many
// senders read no answer until they have sent it all, and would see only a broken connection.
func (u *upload) refuse(body io.Reader, answer func()) {
	u.locked(func() {
		u.moveLocked(&u.refused)
		u.leavePlaceLocked()
		dropOldestPast(&u.refused, maxRefused)
	})
	// No turn is booked past a deadline, so a flood leaves no long wait behind it. One that is dropped is answered at once.
	turn, cancel := context.WithTimeout(u.ctx, longestRefusal)
	defer cancel()
	if u.refusals.Wait(turn) != nil {
		<-turn.Done()
	}
	answer()
	defer time.AfterFunc(discardTimeout, func() { u.locked(u.dropLocked) }).Stop()
	discard, cancel := context.WithTimeout(u.ctx, discardTimeout)
	defer cancel()
	for discard.Err() == nil {
		if _, err := io.CopyN(io.Discard, body, chunkSize); err != nil || u.discarding.WaitN(discard, chunkSize) != nil {
			return
		}
	}
}
