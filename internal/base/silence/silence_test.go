package silence

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// server answers /probe at once, and anything else with two bytes, each after delay. From freeze to thaw it does nothing.
type server struct {
	began               time.Time
	delay, freeze, thaw time.Duration
	// proxied has a frozen server's probes answered by a gateway.
	proxied bool
	// stuck has it answer them itself.
	stuck bool
}

func (s server) frozen() bool { return time.Since(s.began) >= s.freeze && time.Since(s.began) < s.thaw }

func (s server) work(req *http.Request, d time.Duration) error {
	for ; d > 0 || s.frozen(); d -= 10 * time.Millisecond {
		select {
		case <-time.After(10 * time.Millisecond):
		case <-req.Context().Done():
			return req.Context().Err()
		}
	}
	return nil
}

func (s server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL.Path == "/probe" && s.proxied && s.frozen() {
		return &http.Response{StatusCode: http.StatusGatewayTimeout, Body: http.NoBody}, nil
	}
	if req.URL.Path == "/probe" && s.stuck && s.frozen() {
		return &http.Response{StatusCode: http.StatusServiceUnavailable, Body: io.NopCloser(strings.NewReader(`{"detail": "stuck"}`))}, nil
	}
	if req.URL.Path == "/probe" {
		return &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}, s.work(req, 0)
	}
	if err := s.work(req, s.delay); err != nil {
		return nil, err
	}
	body, w := io.Pipe()
	go func() {
		_, _ = w.Write([]byte("o"))
		err := s.work(req, s.delay)
		if err == nil {
			_, _ = w.Write([]byte("k"))
		}
		w.CloseWithError(err)
	}()
	return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
}

func TestAFrozenServerIsToldFromASlowOne(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for name, c := range map[string]struct {
		server
		method  string
		patient bool
		notices []string
		ends    time.Duration
		fails   string
	}{
		"slow":             {server: server{delay: minute}, ends: 2 * minute},
		"frozen":           {server: server{thaw: minute}, notices: []string{"true at 3s"}, ends: Limit, fails: "for 20s"},
		"behind a proxy":   {server: server{thaw: minute, proxied: true}, notices: []string{"true at 3s"}, ends: Limit, fails: "for 20s"},
		"not ready":        {server: server{thaw: minute, stuck: true}, notices: []string{"true at 3s stuck"}, ends: Limit, fails: "(stuck)"},
		"sent a change":    {server: server{thaw: minute}, method: http.MethodPost, notices: []string{"true at 3s"}, ends: Limit, fails: "may still take effect"},
		"in its response":  {server: server{delay: 10100 * time.Millisecond, freeze: 10200 * time.Millisecond, thaw: minute}, notices: []string{"true at 13s"}, ends: 30 * second, fails: "for 20s"},
		"for a short time": {server: server{thaw: 9 * second}, notices: []string{"true at 3s", "false at 9s"}, ends: 9 * second},
		"waited for":       {server: server{thaw: 5 * minute}, patient: true, notices: []string{"true at 3s", "false at 5m0s"}, ends: 5 * minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				defer time.Sleep(probeTimeout) // for the last probe to end
				var mu sync.Mutex
				var notices []string
				c.began = time.Now()
				web := http.Client{Transport: &Transport{Next: c.server, Probe: "http://server/probe", Patient: c.patient, Notify: func(silent bool, reason string) {
					mu.Lock()
					defer mu.Unlock()
					notices = append(notices, strings.TrimSpace(fmt.Sprintln(silent, "at", time.Since(c.began).Round(second), reason)))
				}}}
				req, _ := http.NewRequestWithContext(t.Context(), c.method, "http://server/work", nil)
				var body []byte
				resp, err := web.Do(req)
				if err == nil {
					body, err = io.ReadAll(resp.Body)
					_ = resp.Body.Close()
				}
				synctest.Wait()
				if c.fails == "" && (err != nil || string(body) != "ok") || c.fails != "" && (!errors.Is(err, ErrSilent) || !strings.HasSuffix(err.Error(), c.fails)) {
					t.Errorf("got %q, %v", body, err)
				}
				mu.Lock()
				defer mu.Unlock()
				if ended := time.Since(c.began).Round(second); ended != c.ends || !slices.Equal(notices, c.notices) {
					t.Errorf("it ended after %s, with the notices %q", ended, notices)
				}
			})
		})
	}
}

func TestASlowReaderIsNoSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		frozenLater := server{began: time.Now(), freeze: time.Second, thaw: time.Hour}
		web := http.Client{Transport: &Transport{Next: frozenLater, Probe: "http://server/probe", Notify: func(bool, string) { t.Error("a notice") }}}
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://server/work", nil)
		resp, err := web.Do(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		time.Sleep(2 * time.Hour)
		if body, err := io.ReadAll(resp.Body); err != nil || string(body) != "ok" {
			t.Errorf("got %q, %v", body, err)
		}
	})
}
