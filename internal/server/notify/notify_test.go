package notify

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestOutboxTriesUntilThereIsAnOutcome(t *testing.T) {
	for name, c := range map[string]struct {
		statuses []int
		age      time.Duration
		want     []string
	}{
		"a failure is repeated":   {[]int{500, 204}, 0, []string{Failed, Delivered}},
		"a redirect is a failure": {[]int{307, 200}, 0, []string{Failed, Delivered}},
		"gone is final":           {[]int{410}, 0, []string{Refused}},
		"an old one gets one try": {[]int{500}, maxAge + time.Second, []string{Expired}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var calls atomic.Int32
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != "/hook" || r.Header.Get("Webhook-Id") != "msg_1" {
					t.Errorf("got %s with %v", r.URL, r.Header)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(c.statuses[calls.Add(1)-1])
			}))
			defer server.Close()
			to, err := NewEndpoint(server.URL+"/hook", false)
			if err != nil || to.SetSecret(NewSecret()) != nil {
				t.Fatal(err)
			}
			outbox, outcomes := NewOutbox(to), make(chan string)
			go outbox.Run(t.Context())
			outbox.Add(Message{
				ID: "msg_1", Created: time.Now().Add(-c.age), Body: emptyBody,
				Tried: func(outcome string, _ int, _ error) { outcomes <- outcome },
			})
			got := []string{<-outcomes}
			for got[len(got)-1] == Failed {
				got = append(got, <-outcomes)
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("outcomes = %v, want %v", got, c.want)
			}
		})
	}
}

func emptyBody() ([]byte, error) { return []byte("{}"), nil }

// receiver answers without a network, so that a test's clock can be fake.
type receiver func(*http.Request, http.ResponseWriter)

func (answer receiver) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	answer(r, w)
	return w.Result(), r.Context().Err()
}

func (answer receiver) outbox(t *testing.T) *Outbox {
	o := NewOutbox(&Endpoint{url: "http://127.0.0.1", client: &http.Client{Transport: answer, Timeout: timeout}})
	go o.Run(t.Context())
	return o
}

// send tells of each try that fails, and of how long the delivery took.
func send(o *Outbox, id string, body func() ([]byte, error)) (failed <-chan struct{}, delivered <-chan time.Duration) {
	began, failures, took := time.Now(), make(chan struct{}, 100), make(chan time.Duration, 1)
	o.Add(Message{ID: id, Created: began, Body: body, Tried: func(outcome string, _ int, _ error) {
		if outcome == Delivered {
			took <- time.Since(began)
		} else {
			failures <- struct{}{}
		}
	}})
	return failures, took
}

func TestRetryAfterHoldsEveryMessage(t *testing.T) {
	for seconds, want := range map[string]time.Duration{"60": time.Minute, "999999": longestWait} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int32
			o := receiver(func(_ *http.Request, w http.ResponseWriter) {
				if calls.Add(1) == 1 {
					w.Header().Set("Retry-After", seconds)
					w.WriteHeader(http.StatusTooManyRequests)
				}
			}).outbox(t)
			failed, first := send(o, "first", emptyBody)
			<-failed
			_, second := send(o, "second", emptyBody)
			if a, b := <-first, <-second; a != want || b != want {
				t.Errorf("after Retry-After: %s, they took %s and %s, want %s", seconds, a, b, want)
			}
		})
	}
}

func TestAMessageThatHangsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		o := receiver(func(r *http.Request, w http.ResponseWriter) {
			if r.Header.Get("Webhook-Id") != "flaky" {
				<-r.Context().Done()
			} else if calls.Add(1) == 1 {
				w.WriteHeader(http.StatusInternalServerError)
			}
		}).outbox(t)
		synctest.Wait()
		// It falls due first, and goes to the only sender that knows when flaky does.
		o.mu.Lock()
		o.queue.PushBack(&pending{due: time.Now().Add(firstWait / 2), Message: Message{ID: "hangs", Body: emptyBody, Tried: func(string, int, error) {}}})
		o.mu.Unlock()
		if _, delivered := send(o, "flaky", emptyBody); <-delivered > firstWait {
			t.Error("the second try waited for the message that hangs")
		}
	})
}

func TestNothingIsSentUntilItsBodyCanBeMade(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var made, posts atomic.Int32
		o := receiver(func(*http.Request, http.ResponseWriter) { posts.Add(1) }).outbox(t)
		failed, delivered := send(o, "late", func() ([]byte, error) {
			if made.Add(1) == 1 {
				return nil, errors.New("storage is away")
			}
			return emptyBody()
		})
		<-delivered
		if len(failed) != 1 || posts.Load() != 1 {
			t.Errorf("%d tries failed and %d were posted, want one of each", len(failed), posts.Load())
		}
	})
}

func TestBackoffGrowsToItsLimit(t *testing.T) {
	for tries, most := range map[int]time.Duration{1: time.Second, 4: 8 * time.Second, 1000: longestWait} {
		if got := backoff(tries); got > most || got < most*3/4 {
			t.Errorf("backoff(%d) = %s", tries, got)
		}
	}
}

// NewEndpoint connects to nothing.
func TestClearTextBeyondLoopbackNeedsLeave(t *testing.T) {
	t.Setenv("ROSTRUM_ALLOW_CLEARTEXT", "")
	for address, want := range map[string]string{
		"http://hooks.invalid/key": "--allow-cleartext", "hooks.invalid/key": "http or https", "ftp://hooks.invalid/key": "http or https",
	} {
		if _, err := NewEndpoint(address, false); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "/key") {
			t.Errorf("%s: %v", address, err)
		}
	}
	for address, allowed := range map[string]bool{"http://hooks.invalid": true, "https://hooks.invalid": false, "http://[::1]:9": false} {
		if _, err := NewEndpoint(address, allowed); err != nil {
			t.Errorf("%s: %v", address, err)
		}
	}
}
