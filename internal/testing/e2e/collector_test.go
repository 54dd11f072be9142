package e2e

import (
	"compress/gzip"
	"encoding/hex"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	common "go.opentelemetry.io/proto/slim/otlp/common/v1"
	otlp "go.opentelemetry.io/proto/slim/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"example.com/rostrum/internal/testing/e2e/rig"
)

// otlpSpan is a span as a collector got it. Its attributes include its resource's.
type otlpSpan struct {
	name, trace, id, parent string
	failed                  bool
	attributes              map[string]string
}

type collector struct {
	mu  sync.Mutex
	got []otlpSpan
}

// collect has the processes that start from now on export to a collector on loopback.
func collect(t *testing.T, r *rig.Rig) *collector {
	c := new(collector)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path != "/v1/traces" || req.Header.Get("X-Key") != "a b" {
			t.Errorf("the collector got %s with %v", req.URL, req.Header)
		}
		unpacked, err := gzip.NewReader(req.Body)
		var body []byte
		if err == nil {
			body, err = io.ReadAll(unpacked)
		}
		if err != nil { // its sender was killed
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		var data otlp.TracesData
		if err := proto.Unmarshal(body, &data); err != nil {
			t.Error(err)
		}
		c.add(&data)
	}))
	t.Cleanup(server.Close)
	r.Env["OTEL_EXPORTER_OTLP_ENDPOINT"], r.Env["OTEL_EXPORTER_OTLP_HEADERS"] = server.URL, "x-key=a%20b"
	r.Env["OTEL_EXPORTER_OTLP_COMPRESSION"] = "gzip"
	return c
}

func (c *collector) add(data *otlp.TracesData) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range data.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			for _, s := range scope.Spans {
				span := otlpSpan{
					name: s.Name, trace: hex.EncodeToString(s.TraceId), id: hex.EncodeToString(s.SpanId), parent: hex.EncodeToString(s.ParentSpanId),
					failed: s.Status.GetCode() == otlp.Status_STATUS_CODE_ERROR, attributes: map[string]string{},
				}
				for _, a := range slices.Concat(resource.Resource.Attributes, s.Attributes) {
					span.attributes[a.Key] = a.Value.GetStringValue()
					if number, ok := a.Value.Value.(*common.AnyValue_IntValue); ok {
						span.attributes[a.Key] = fmt.Sprint(number.IntValue)
					}
				}
				c.got = append(c.got, span)
			}
		}
	}
}

func (c *collector) spans() []otlpSpan {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.got)
}

func (c *collector) named(name string) (span otlpSpan) {
	for _, s := range c.spans() {
		if s.name == name {
			return s
		}
	}
	return span
}

// wantTree checks that there is one trace, and each span's path from its root, with its outcome and service.
func (c *collector) wantTree(t *testing.T, want ...string) {
	t.Helper()
	spans, byID := c.spans(), map[string]otlpSpan{}
	for _, s := range spans {
		byID[s.id] = s
	}
	var got []string
	for _, s := range spans {
		path := fmt.Sprintf("%s: %s in %s", s.name, s.attributes["rostrum.outcome"], s.attributes["service.name"])
		for up := s; up.parent != ""; {
			up = byID[up.parent]
			path = up.name + " > " + path
		}
		got = append(got, path)
		if s.trace != spans[0].trace {
			t.Errorf("%s is in another trace", path)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("spans:\n got %q\nwant %q", got, want)
	}
}
