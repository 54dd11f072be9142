package api

import (
	"cmp"
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"example.com/rostrum/ledger"
)

func (r request) after() (uint64, error) { return query(r, "after", 0, "an event's seq", parseSeq) }

func (a *api) ledger(r request, run string) error {
	after, err := r.after()
	if err != nil {
		return err
	}
	lines, _, err := r.svc.Lines(r.Context(), run, after)
	if err != nil {
		return err
	}
	return r.stream("application/x-ndjson", func(b *body) error {
		return ledger.EachLine(lines, func(line []byte) error {
			_, _ = b.Write(line)
			return b.WriteByte('\n')
		})
	})
}

func (a *api) blob(r request, run string) error {
	return r.stream("application/octet-stream", func(b *body) error {
		return r.svc.WriteBlob(r.Context(), b, run, r.PathValue("digest"))
	})
}

// verification says whether a stored ledger is whole. Fault is empty if it is.
type verification struct {
	Fault     string `json:"fault"`
	Events    int    `json:"events"`
	Blobs     int    `json:"blobs"`
	PublicKey string `json:"public_key,omitempty"`
}

func (a *api) verify(r request, run string) error {
	lines, _, err := r.svc.Lines(r.Context(), run, 0)
	var v ledger.Verifier
	var fault error
	events := 0
	if err == nil {
		err = ledger.EachLine(lines, func(line []byte) error {
			events++
			_, fault = v.Add(line)
			return nil
		})
	}
	if errors.Is(err, ledger.ErrDamaged) {
		return r.respond(verification{Fault: cmp.Or(fault, err).Error()}, nil)
	} else if err != nil {
		return err
	}
	proof, err := v.Proof()
	if err != nil {
		return r.respond(verification{Fault: err.Error(), Events: events}, nil)
	}
	found := verification{Events: proof.Events, PublicKey: hex.EncodeToString(proof.Signer)}
	for _, blob := range proof.Blobs {
		// WriteBlob checks what it reads against the digest.
		err := r.svc.WriteBlob(r.Context(), io.Discard, run, blob.SHA256)
		if cutShort(err) {
			return err
		} else if err != nil {
			found.Fault = err.Error()
			break
		}
		found.Blobs++
	}
	return r.respond(found, nil)
}

// keepAlive stops proxies from closing the stream of a run that is waiting.
const keepAlive = 15 * time.Second

// A stream of events is sent at each commit, for a burst, and then at most once in a pause. A
// busy run commits thousands of times a second, and waking each watcher as often would slow it.
const eventsBurst, eventsPause = 100, 20 * time.Millisecond

// events streams the ledger as server-sent events, up to its seal.
func (a *api) events(r request, run string) error {
	after, err := r.after()
	if id := r.Header.Get("Last-Event-ID"); id != "" {
		if after, err = parseSeq(id); err != nil {
			err = problem(http.StatusBadRequest, "Last-Event-ID must be an event's seq, not %.80q", id)
		}
	}
	if err != nil {
		return err
	}
	ctx, cancel := a.waitContext(r)
	defer cancel()
	lines, more, err := r.svc.Lines(ctx, run, after)
	if err != nil {
		return err
	}
	return r.stream("text/event-stream", func(b *body) error {
		if r.Method == http.MethodHead {
			return nil // its caller is done, and may be waiting to use the connection again
		}
		pace := rate.NewLimiter(rate.Every(eventsPause), eventsBurst)
		for ; err == nil; lines, more, err = r.svc.Lines(ctx, run, after) {
			if after, err = r.writeEvents(b, lines, after); err != nil || b.send() != nil || more == nil {
				break
			}
			select {
			case <-more:
				_ = pace.Wait(ctx) // Lines reports a cancellation, or else the next wait does
			case <-r.svc.Done():
			case <-ctx.Done():
				return nil
			case <-time.After(keepAlive):
				_, _ = b.WriteString(":\n\n")
			}
		}
		if b.sent && (cutShort(err) || errors.Is(err, errRevoked)) {
			return nil // a stream that lacks the seal is one for the client to resume
		}
		return err
	})
}

var errRevoked = problem(http.StatusUnauthorized, "the token has been revoked")

// writeEvents returns the sequence of the last line that it wrote.
func (r request) writeEvents(b *body, batches ledger.Batches, seq uint64) (uint64, error) {
	if r.revoked() {
		return seq, errRevoked
	}
	err := ledger.EachLine(batches, func(line []byte) error {
		seq++
		_, _ = b.Write(append(strconv.AppendUint(append(b.AvailableBuffer(), "id: "...), seq, 10), "\ndata: "...))
		_, _ = b.Write(line)
		_, err := b.WriteString("\n\n")
		return err
	})
	return seq, err
}

// historyPage is the most events in one answer.
const historyPage = 200

// history answers with the latest events that match, oldest first, less the
// plans, logs and checkpoints in them. It is for reading; the ledger is for proof.
func (a *api) history(r request, run string) error {
	before, err := query(r, "before", 0, "an event's seq", parseSeq)
	if err != nil {
		return err
	}
	after, err := r.after()
	if err != nil {
		return err
	}
	total, err := r.svc.Length(r.Context(), run)
	if err != nil {
		return err
	}
	q := r.URL.Query()
	filter := ledger.Filter{Types: strings.Split(q.Get("type"), ",")}
	if step := q.Get("step"); step != "" {
		filter.Steps = []string{step}
	}
	if actor := q.Get("actor"); actor != "" {
		filter.Actors = []string{actor}
	}
	// A ledger is read forwards, so this goes back by stretches that double. One event more than a page shows that there are earlier ones.
	events := []*ledger.Event{}
	for end, stretch := min(before-1, total), uint64(historyPage+1); end > after && len(events) <= historyPage; stretch *= 2 {
		start := end - min(stretch, end-after)
		found, err := r.lastEvents(run, filter, start, end, historyPage+1-len(events))
		if err != nil {
			return err
		}
		events, end = slices.Insert(events, 0, found...), start
	}
	return r.respond(map[string]any{"events": events[max(0, len(events)-historyPage):], "earlier": len(events) > historyPage, "total": total}, nil)
}

// lastEvents returns the last few events that match, of those after start and up to end.
func (r request) lastEvents(run string, filter ledger.Filter, start, end uint64, few int) (events []*ledger.Event, err error) {
	batches, _, err := r.svc.Lines(r.Context(), run, start)
	if err != nil {
		return nil, err
	}
	pick := filter.Picker()
	err = ledger.EachLine(ledger.First(end-start, batches), func(line []byte) error {
		e, err := pick(line)
		if e != nil {
			e.Data.Plan, e.Data.Log, e.Data.Checkpoint = nil, nil, nil
			events = append(events[max(0, len(events)+1-few):], e)
		}
		return err
	})
	return events, err
}
