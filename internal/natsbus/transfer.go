package natsbus

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"example.com/rostrum/internal/base/pack"
)

// A call or its reply may be far larger than a NATS message, and then travels
// in pieces. Nothing about a transfer is durable: if a piece fails, the whole
// call is made again.
const (
	pieceSize    = 512 << 10
	maxHeld      = 1 << 30 // of all unfinished transfers together
	transferIdle = 30 * time.Second
)

// piece is every message of a call, in both directions.
type piece struct {
	Transfer string `json:"transfer,omitempty"`
	// Fetch asks for the piece of a reply that starts at Offset.
	Fetch  bool   `json:"fetch,omitempty"`
	Offset int    `json:"offset,omitempty"`
	More   bool   `json:"more,omitempty"`
	Data   []byte `json:"data,omitempty"`
	Error  string `json:"error,omitempty"`
}

func pieceAt(transfer string, whole []byte, offset int) piece {
	end := min(offset+pieceSize, len(whole))
	return piece{Transfer: transfer, Offset: offset, More: end < len(whole), Data: whole[offset:end]}
}

// roundTrip sends request to subject and returns the reply. Each piece waits for timeout,
// or until it is known to be lost.
func roundTrip(ctx context.Context, c *Conn, subject string, request []byte, timeout time.Duration) ([]byte, error) {
	var transfer string
	if len(request) > pieceSize {
		transfer = rand.Text()
		// The last piece is answered only once all of them are stored.
		timeout += time.Duration(len(request)/pieceSize) * 250 * time.Millisecond
	}
	var reply piece
	var err error
	for offset := 0; offset < len(request); offset += pieceSize {
		if reply, err = exchange(ctx, c, subject, pieceAt(transfer, request, offset), timeout); err != nil {
			return nil, err
		}
	}
	whole := reply.Data
	for reply.More {
		next := piece{Transfer: reply.Transfer, Fetch: true, Offset: len(whole)}
		if reply, err = exchange(ctx, c, subject, next, timeout); err != nil {
			return nil, err
		}
		whole = append(whole, reply.Data...)
	}
	return whole, nil
}

func exchange(ctx context.Context, c *Conn, subject string, p piece, timeout time.Duration) (reply piece, err error) {
	ctx, cancel := c.Within(ctx, timeout)
	defer cancel()
	ctx, done := c.whileServed(ctx, subject)
	defer done()
	msg, err := c.NC.RequestWithContext(ctx, subject, pack.Marshal(p))
	if errors.Is(err, context.Canceled) {
		err = context.Cause(ctx)
	}
	if err != nil {
		return reply, err
	}
	err = pack.Unmarshal(msg.Data, &reply)
	if err == nil && reply.Error != "" {
		err = errors.New(reply.Error)
	}
	return reply, err
}

var (
	errTransferLost = errors.New("the transfer was dropped; start it again")
	errTransferFull = errors.New("too much is being transferred at once; try again")
)

// transfers holds the calls and replies that are partly across.
type transfers struct {
	mu    sync.Mutex
	held  map[string]*transfer
	bytes int
}

type transfer struct {
	data    []byte
	touched time.Time
}

// answer handles one piece that arrived on subject, and calls handle once a
// request is whole.
func (t *transfers) answer(subject string, message []byte, handle func([]byte) ([]byte, error)) (piece, error) {
	var p piece
	if err := pack.Unmarshal(message, &p); err != nil {
		return piece{}, err
	}
	if p.Fetch {
		return t.fetch(subject, p)
	}
	request := p.Data
	if p.Transfer != "" {
		var err error
		request, err = t.receive(subject+p.Transfer, p)
		if err != nil || p.More {
			return piece{}, err
		}
	}
	reply, err := handle(request)
	if err != nil || len(reply) <= pieceSize {
		return piece{Data: reply}, err
	}
	id := rand.Text()
	_, err = t.receive(subject+id, piece{More: true, Data: reply})
	return pieceAt(id, reply, 0), err
}

func (t *transfers) receive(key string, p piece) ([]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	now := time.Now()
	for old, held := range t.held {
		if now.Sub(held.touched) > transferIdle {
			t.take(old)
		}
	}
	data := t.take(key)
	switch {
	case p.Offset != len(data):
		return nil, errTransferLost
	case t.bytes+len(data)+len(p.Data) > maxHeld:
		return nil, errTransferFull
	case data == nil:
		data = p.Data
	default:
		data = append(data, p.Data...)
	}
	if p.More {
		t.held[key] = &transfer{data, now}
		t.bytes += len(data)
	}
	return data, nil
}

func (t *transfers) fetch(subject string, p piece) (piece, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	held := t.held[subject+p.Transfer]
	if held == nil || p.Offset < 0 || p.Offset > len(held.data) {
		return piece{}, errTransferLost
	}
	held.touched = time.Now()
	next := pieceAt(p.Transfer, held.data, p.Offset)
	if !next.More {
		t.take(subject + p.Transfer)
	}
	return next, nil
}

func (t *transfers) take(key string) []byte {
	held := t.held[key]
	if held == nil {
		return nil
	}
	delete(t.held, key)
	t.bytes -= len(held.data)
	return held.data
}
