package api

import (
	"bufio"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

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
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	out := bufio.NewWriter(r.w)
	for _, line := range lines {
		_, _ = out.Write(line)
		_ = out.WriteByte('\n')
	}
	_ = out.Flush() // the client has gone
	return nil
}

func (a *api) blob(r request, run string) error {
	return r.respondBytes(r.svc.Blob(r.Context(), run, r.PathValue("digest")))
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
	if errors.Is(err, ledger.ErrDamaged) {
		return r.respond(verification{Fault: err.Error()}, nil)
	} else if err != nil {
		return err
	}
	proof, err := ledger.Verify(lines)
	if err != nil {
		return r.respond(verification{Fault: err.Error(), Events: len(lines)}, nil)
	}
	found := verification{Events: proof.Events, PublicKey: hex.EncodeToString(proof.Signer)}
	for _, blob := range proof.Blobs {
		// Blob checks what it reads against the digest.
		_, err := r.svc.Blob(r.Context(), run, blob.SHA256)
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
	r.w.Header().Set("Content-Type", "text/event-stream")
	if r.Method == http.MethodHead {
		return nil // its caller is done, and may be waiting to use the connection again
	}
	out := bufio.NewWriter(r.w)
	// From here an error can only end the stream, which the client then resumes.
	for ; err == nil && !r.revoked(); lines, more, err = r.svc.Lines(ctx, run, after) {
		for _, line := range lines {
			after++
			_, _ = fmt.Fprintf(out, "id: %d\ndata: %s\n\n", after, line)
		}
		if out.Flush() != nil || http.NewResponseController(r.w).Flush() != nil || more == nil {
			break
		}
		select {
		case <-more:
		case <-r.svc.Done():
		case <-ctx.Done():
			return nil
		case <-time.After(keepAlive):
			_, _ = out.WriteString(":\n\n")
		}
	}
	return nil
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
	lines, _, err := r.svc.Lines(r.Context(), run, 0)
	if err != nil {
		return err
	}
	total, q := len(lines), r.URL.Query()
	if before > 0 {
		lines = lines[:min(before-1, uint64(total))]
	}
	filter := ledger.Filter{Types: strings.Split(q.Get("type"), ",")}
	if step := q.Get("step"); step != "" {
		filter.Steps = []string{step}
	}
	if actor := q.Get("actor"); actor != "" {
		filter.Actors = []string{actor}
	}
	pick := filter.Picker()
	events, earlier := []*ledger.Event{}, false
	for _, line := range slices.Backward(lines) {
		e, err := pick(line)
		if err != nil {
			return err
		}
		if e == nil {
			continue
		}
		earlier = len(events) == historyPage
		if earlier {
			break
		}
		e.Data.Plan, e.Data.Log, e.Data.Checkpoint = nil, nil, nil
		events = append(events, e)
	}
	slices.Reverse(events)
	return r.respond(map[string]any{"events": events, "earlier": earlier, "total": total}, nil)
}
