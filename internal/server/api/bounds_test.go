package api_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
)

// raw sends the start of a request over a real connection.
func (s *server) raw(head string) net.Conn {
	s.t.Helper()
	conn, err := new(net.Dialer).DialContext(s.t.Context(), "tcp", strings.TrimPrefix(s.Owner.API, "http://"))
	expect.NoError(s.t, err)
	s.t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, err = io.WriteString(conn, head)
	expect.NoError(s.t, err)
	return conn
}

func (s *server) wantResponse(conn net.Conn, status int, text string) {
	s.t.Helper()
	resp, err := http.ReadResponse(bufio.NewReader(conn), nil)
	expect.NoError(s.t, err)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != status || !strings.Contains(string(body), text) {
		s.t.Errorf("got %d %s, want %d with %q", resp.StatusCode, body, status, text)
	}
}

func TestOversizedRequestsAreRefused(t *testing.T) {
	s := start(t)
	const post = "POST /v1/runs HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer " + token + "\r\n"
	s.wantResponse(s.raw(post+"Content-Length: 200000000\r\n\r\n"), 413, "64 MiB")
	s.wantResponse(s.raw(post+"X-Filler: "+strings.Repeat("x", 80<<10)+"\r\n\r\n"), 431, "")

	for body, want := range map[string]string{`{"plan":` + strings.Repeat("[", 20_000): "limit of 100", `{"steps":[]}`: "a plan goes under"} {
		s.wantResponse(s.raw(fmt.Sprintf("%sContent-Length: %d\r\n\r\n%s", post, len(body), body)), 400, want)
	}

	endless := s.raw(post + "Transfer-Encoding: chunked\r\n\r\n")
	go func() {
		chunk := fmt.Appendf(nil, "%x\r\n%s\r\n", 1<<20, strings.Repeat(" ", 1<<20))
		for err := error(nil); err == nil; {
			_, err = endless.Write(chunk)
		}
	}()
	s.wantResponse(endless, 413, "64 MiB")
	s.ask()
}

func TestUnfinishedHeadersAreHungUpOn(t *testing.T) {
	s := start(t)
	slow := s.raw("GET /v1/runs HTTP/1.1\r\nHost: x\r\n")
	s.ask()
	if _, err := io.ReadAll(slow); err != nil {
		t.Errorf("the server kept the connection: %v", err)
	}
}

func TestPlansCannotAddSeriesWithoutEnd(t *testing.T) {
	s := start(t)
	steps := `{"id": "many", "role": "wanted", "for_each": [1, 2]}`
	for i := range 300 {
		steps += fmt.Sprintf(`, {"id": "s%d", "role": "r%[1]d"}`, i)
	}
	s.call(201, "POST /v1/runs", `{"plan": {"steps": [`+steps+`]}}`)
	scrape := s.call(200, "GET /metrics", "").Body.String()
	for _, gauge := range []string{"rostrum_tasks_ready", "rostrum_tasks_running", "rostrum_slots"} {
		if got := strings.Count(scrape, "\n"+gauge+"{"); got != 200 {
			t.Errorf("%s has %d series, want 200", gauge, got)
		}
	}
	for _, line := range []string{`rostrum_tasks_ready{role="wanted"} 2`, `rostrum_webhooks_total{outcome="expired"} 0`} {
		if !strings.Contains(scrape, line) {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}
