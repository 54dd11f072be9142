package client_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/rostrum/client"
)

// bodies answers without a network, so that a test's clock can be fake.
type bodies func(*http.Request) io.Reader

func (b bodies) RoundTrip(r *http.Request) (*http.Response, error) {
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(b(r))}, nil
}

func (b bodies) client(t *testing.T) *client.Client {
	t.Helper()
	c, err := client.New(client.Config{Server: "http://127.0.0.1", HTTPClient: &http.Client{Transport: b}})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestWaitDoesNotSpinOnAServerThatAnswersAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 9500*time.Millisecond)
		defer cancel()
		calls := 0
		_, err := bodies(func(*http.Request) io.Reader {
			calls++
			if calls > 10 {
				cancel()
			}
			return strings.NewReader(`{"id": "a", "status": "paused"}`)
		}).client(t).Wait(ctx, "a")
		if !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("it ended after %d calls, with %v", calls, err)
		}
	})
}

func TestEventsGiveUpOnAServerThatFreezes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := bodies(func(r *http.Request) io.Reader {
			frozen, w := io.Pipe()
			context.AfterFunc(r.Context(), func() { _ = w.CloseWithError(r.Context().Err()) })
			return io.MultiReader(strings.NewReader("data: {\"seq\": 1}\n\n"), frozen)
		}).client(t)
		var got []error
		for _, err := range c.Events(t.Context(), "a", 0) {
			got = append(got, err)
		}
		if len(got) != 2 || got[0] != nil || !errors.Is(got[1], io.ErrUnexpectedEOF) {
			t.Errorf("got %v, want an event and then a broken stream", got)
		}
	})
}
