package api_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

// stream opens a run's events over a real connection.
func (s *server) stream(run string) (rest func() string) {
	s.t.Helper()
	r, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, s.Owner.API+run+"/events", nil)
	if err != nil {
		s.t.Fatal(err)
	}
	r.Header.Set("Authorization", "Bearer "+token)
	resp, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = resp.Body.Close() })
	return func() string {
		body, err := io.ReadAll(resp.Body)
		if kind := resp.Header.Get("Content-Type"); err != nil || kind != "text/event-stream" {
			s.t.Errorf("a stream of %s ended with %v", kind, err)
		}
		return string(body)
	}
}

func TestEventsAreTheLedgersLinesAndEndWithTheRun(t *testing.T) {
	t.Parallel()
	s := start(t)
	run, question := s.ask()
	rest := s.stream(run)
	s.call(200, "POST "+question+"/answer", `{"answer": 3}`)
	live := rest()

	var events []string
	for line := range strings.Lines(s.call(200, "GET "+run+"/ledger", "").Body.String()) {
		events = append(events, fmt.Sprintf("id: %d\ndata: %s\n", len(events)+1, line))
	}
	if want := strings.Join(events, ""); live != want || !strings.Contains(live, "run.sealed") {
		t.Errorf("the stream:\n%s\nwant:\n%s", live, want)
	}
	for _, seen := range []int{2, len(events)} {
		got := s.call(200, "GET "+run+"/events?after=1", "", header("Last-Event-ID", fmt.Sprint(seen))).Body.String()
		if got != strings.Join(events[seen:], "") {
			t.Errorf("after event %d:\n%s", seen, got)
		}
	}
	s.call(400, "GET "+run+"/events", "", header("Last-Event-ID", "last"))
}

func TestClosingEndsStreamsCleanly(t *testing.T) {
	t.Parallel()
	s := start(t)
	run, _ := s.ask()
	rest := s.stream(run)
	s.Close()
	if got := rest(); !strings.Contains(got, "question.asked") || strings.Contains(got, "run.sealed") {
		t.Errorf("the stream:\n%s", got)
	}
}

func TestHeadOfAStreamFreesItsConnection(t *testing.T) {
	t.Parallel()
	s := start(t)
	run, _ := s.ask()
	conn := s.raw("HEAD " + run + "/events HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + token + "\r\n\r\n" +
		"GET /healthz HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n")
	if got, err := io.ReadAll(conn); err != nil || !strings.HasSuffix(string(got), "ok\n") {
		t.Errorf("the next request got no answer (%v):\n%s", err, got)
	}
}
