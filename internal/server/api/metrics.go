package api

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/common/expfmt"
)

// gaugesWait is how long a scrape waits for the owner. It is well within a scraper's own timeout.
const gaugesWait = 2 * time.Second

// metrics is the part of /metrics that the owner answers, so that every replica gives the same figures.
func (a *api) metrics(r request) error {
	gauges, err := r.svc.Gauges()
	if err == nil {
		writeMetrics(r.w, gauges)
	}
	return err
}

// writeMetrics writes all that can be gathered, in the text format, whose parts can be joined.
func writeMetrics(w io.Writer, from prometheus.Gatherer) {
	families, _ := from.Gather()
	for _, family := range families {
		_, _ = expfmt.MetricFamilyToText(w, family) // the scraper has gone
	}
}

// metrics answers with this replica's own metrics and then the owner's gauges.
// With no owner those are left out, since a zero would scale the fleet down.
func (f *Front) metrics(r request) error {
	gauges := f.gauges(r.Context())
	r.w.Header().Set("Content-Type", string(expfmt.NewFormat(expfmt.TypeTextPlain)))
	writeMetrics(r.w, f.replica.Metrics())
	_, _ = r.w.Write(gauges)
	return nil
}

func (f *Front) gauges(ctx context.Context) []byte {
	ctx, cancel := context.WithTimeout(ctx, gaugesWait)
	defer cancel()
	route, err := f.replica.Route(ctx)
	if err != nil {
		return nil
	}
	defer context.AfterFunc(route.Valid, cancel)()
	route.Valid = ctx
	// Given a server's context, the proxy would abort the whole scrape if the owner broke off.
	detached, stop := context.WithCancel(context.Background())
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	ask, _ := http.NewRequestWithContext(detached, http.MethodGet, "/metrics", nil)
	got := &captured{header: http.Header{}, status: http.StatusOK}
	if route.Service != nil {
		err = f.api.metrics(request{w: got, svc: route.Service})
	} else {
		err = f.forward(got, ask, route, noLogin)
	}
	if err != nil || ctx.Err() != nil || got.status != http.StatusOK || !bytes.HasSuffix(got.Bytes(), []byte("\n")) {
		return nil
	}
	return got.Bytes()
}

// captured is a response that is kept instead of being sent.
type captured struct {
	bytes.Buffer
	header http.Header
	status int
}

func (c *captured) Header() http.Header    { return c.header }
func (c *captured) WriteHeader(status int) { c.status = status }
