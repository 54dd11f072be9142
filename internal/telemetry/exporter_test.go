package telemetry

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	sdk "go.opentelemetry.io/otel/sdk/trace"

	"example.com/rostrum/internal/testing/expect"
)

func variables(list string) func(string) string {
	values := map[string]string{}
	for pair := range strings.FieldsSeq(list) {
		name, value, _ := strings.Cut(pair, "=")
		values["OTEL_"+name] = value
	}
	return func(name string) string { return values[name] }
}

// These exporters are only made, and send nothing.
func TestVariablesChooseTheCollector(t *testing.T) {
	const base = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:1/x/ "
	for list, want := range map[string]string{
		"":                            "off",
		"SERVICE_NAME=mine":           "off",
		base + "SDK_DISABLED=TRUE":    "off",
		base + "TRACES_EXPORTER=none": "off",
		base:                          "http://127.0.0.1:1/x/v1/traces",
		base + "EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:2/y": "http://127.0.0.1:2/y",
		base + "TRACES_EXPORTER=zipkin":                             "use otlp or none",
		base + "EXPORTER_OTLP_PROTOCOL=grpc":                        "HTTP port",
		base + "EXPORTER_OTLP_HEADERS=secret":                       "percent-encoded",
		base + "EXPORTER_OTLP_COMPRESSION=zstd":                     "gzip or none",
		base + "EXPORTER_OTLP_TIMEOUT=5s":                           "milliseconds",
		"EXPORTER_OTLP_ENDPOINT=127.0.0.1:1":                        "https URL",
	} {
		got := "off"
		if e, err := exporterFrom(variables(list)); err != nil {
			got = err.Error()
		} else if e != nil {
			got = e.url
		}
		if !strings.HasSuffix(got, want) {
			t.Errorf("with %s: %s, want %s", list, got, want)
		}
	}
}

func TestJSONHasIDsInHexAndIsSentAgainToABusyCollector(t *testing.T) {
	type span struct {
		TraceID, SpanID, Name string
		Kind                  int
	}
	var calls atomic.Int32
	got := make(chan span, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if calls.Add(1) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var body struct {
			ResourceSpans []struct{ ScopeSpans []struct{ Spans []span } }
		}
		if err := json.NewDecoder(r.Body).Decode(&body); err != nil {
			t.Error(err)
		}
		got <- body.ResourceSpans[0].ScopeSpans[0].Spans[0]
	}))
	defer server.Close()
	e, err := exporterFrom(variables("EXPORTER_OTLP_PROTOCOL=http/json EXPORTER_OTLP_ENDPOINT=" + server.URL))
	expect.NoError(t, err)
	_, sent := sdk.NewTracerProvider(sdk.WithSyncer(e)).Tracer("test").Start(t.Context(), "bad \xff byte")
	sent.End()
	want := span{sent.SpanContext().TraceID().String(), sent.SpanContext().SpanID().String(), "bad \uFFFD byte", 1}
	if len(got) == 0 {
		t.Fatal("the collector got nothing")
	}
	if span := <-got; span != want {
		t.Errorf("got %+v, want %+v", span, want)
	}
}
