package client_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

// start serves the role w, which logs and returns its step's id.
func start(t *testing.T) *executortest.Fleet {
	return executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "w", func(_ context.Context, t *executor.Task[any]) (string, error) {
			t.Logf("%s", t.Step)
			return t.Step, nil
		})
	})
}

func TestOddStepIDsSurviveTheURL(t *testing.T) {
	t.Parallel()
	fleet := start(t)
	ids := []string{"a/b", "..", "a b+c", "?x=1&y#z", "100%", "%2F", "naïve ☃", "028"}
	plan := "steps:\n  - {id: each, role: w, for_each: [1]}\n"
	for _, id := range ids {
		plan += fmt.Sprintf("  - {id: %q, role: w}\n", id)
	}
	run := fleet.Run(plan, nil)
	for _, id := range append(ids, "each[0]") {
		if output, err := fleet.Client.Output(t.Context(), run.ID, id); err != nil || string(output) != `"`+id+`"` {
			t.Errorf("output of %s = %s, %v", id, output, err)
		}
		if logs, err := fleet.Client.Logs(t.Context(), run.ID, id); err != nil || len(logs) != 1 || logs[0].Text != id+"\n" {
			t.Errorf("logs of %s = %v, %v", id, logs, err)
		}
	}
	for _, ref := range []string{"", ".", "..", "/", "../executors", run.ID + "/ledger", run.ID + "?"} {
		_, err := fleet.Client.Run(t.Context(), ref)
		if problem, ok := errors.AsType[*client.Error](err); !ok || problem.Status != http.StatusNotFound {
			t.Errorf("run %q: got %v, want 404", ref, err)
		}
	}
}

func TestBadPlanComesBackWithItsFaults(t *testing.T) {
	t.Parallel()
	_, err := start(t).Client.Submit(t.Context(), client.Submission{Plan: []byte("steps:\n  - {id: a, role: w, needs: b}")})
	problem, ok := errors.AsType[*client.Error](err)
	if !ok || problem.Status != http.StatusBadRequest || len(problem.Faults) != 1 || problem.Faults[0].Line != 2 || problem.Faults[0].Column != 29 {
		t.Errorf("got %#v", err)
	}
}

func TestEventsResumeFromAnySequence(t *testing.T) {
	t.Parallel()
	fleet := start(t)
	run := fleet.Run("steps: [{id: a, role: w}]", nil)
	lines, err := fleet.Client.Ledger(t.Context(), run.ID)
	expect.NoError(t, err)
	if proof, err := ledger.Verify(lines); err != nil || proof.Signer == nil {
		t.Fatalf("proof = %+v, %v", proof, err)
	}
	total := uint64(len(lines))
	for after := range total + 1 {
		last := after
		for e, err := range fleet.Client.Events(t.Context(), run.ID, after) {
			last++
			if err != nil || e.Seq != last {
				t.Fatalf("after %d: got %+v, %v; want event %d", after, e, err, last)
			}
		}
		if last != total {
			t.Errorf("after %d: ended at %d of %d", after, last, total)
		}
	}
}

// impostor gives one answer to every request.
func impostor(t *testing.T, status int, body string) *client.Client {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	c, err := client.New(client.Config{Server: server.URL, Token: "token"})
	expect.NoError(t, err)
	return c
}

func TestWrongAnswersAreErrors(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusOK, http.StatusBadGateway} {
		if _, err := impostor(t, status, "<html>").Run(t.Context(), "r"); err == nil || !strings.Contains(err.Error(), "as Rostrum does") {
			t.Errorf("a page with status %d: %v", status, err)
		}
	}
	if _, err := impostor(t, http.StatusOK, "2").Blob(t.Context(), "r", ledger.Digest([]byte("1"))); err == nil {
		t.Error("a blob with another digest was accepted")
	}
	var last error
	for _, err := range impostor(t, http.StatusOK, "id: 1\ndata: {\"seq\":1}\n\n").Events(t.Context(), "r", 0) {
		last = err
	}
	if !errors.Is(last, io.ErrUnexpectedEOF) {
		t.Errorf("a stream with no seal ended with %v", last)
	}
}

func TestNewSaysWhatIsMissing(t *testing.T) {
	t.Parallel()
	for want, cfg := range map[string]client.Config{"is not a URL": {Server: "localhost"}, "orchestrator serve": {DataDir: t.TempDir()}} {
		if _, err := client.New(cfg); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("New(%+v) = %v, want %q", cfg, err, want)
		}
	}
}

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
	expect.NoError(t, err)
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
