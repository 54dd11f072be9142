package client_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const failure = runs.FailureMark + `{"status":500,"detail":"it is damaged"}`

// answering returns a client whose every answer is body, and then a broken connection if that is asked for.
func answering(t *testing.T, body string, broken bool) *client.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, body)
		if broken {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(server.Close)
	return expect.Must(client.New(client.Config{Server: server.URL}))
}

func TestAListThatEndsEarlyIsAnError(t *testing.T) {
	for _, tc := range []struct {
		body   string
		broken bool
		want   string
	}{
		{`[{"text":"a"}` + failure, true, "it is damaged"},
		{`[{"text":"a"},{"text":"b` + failure, true, "it is damaged"},
		{`[{"text":"a"}`, true, "unexpected EOF"},
		{`[{"text":"a"}`, false, "unexpected EOF"},
	} {
		var texts string
		var last error
		for log, err := range answering(t, tc.body, tc.broken).ReadLogs(t.Context(), "r", "s", 0) {
			texts, last = texts+log.Text, err
		}
		if texts != "a" || last == nil || last.Error() != tc.want {
			t.Errorf("%q gives %q and %v, want %s", tc.body, texts, last, tc.want)
		}
	}
	if lines, err := answering(t, "{}\n{", true).Ledger(t.Context(), "r"); !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("a ledger that is cut short gives %q, %v", lines, err)
	}
}

func TestABlobMayLookLikeAFailure(t *testing.T) {
	for _, blob := range []string{failure, "\x1e", "a" + failure + string(bytes.Repeat([]byte("\x1eb"), runs.MaxFailure)) + failure} {
		if got, err := answering(t, blob, false).Blob(t.Context(), "r", ledger.Digest([]byte(blob))); err != nil || string(got) != blob {
			t.Errorf("%.60q comes as %.60q, %v", blob, got, err)
		}
	}
}
