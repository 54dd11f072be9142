package api

import (
	"bufio"
	"fmt"
	"net/http"
	"time"
)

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
