package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

var ask = executor.Ask("Go on?")

func TestEachRecordingIsReplayedOnceAndInOrder(t *testing.T) {
	eachAPI(t, func(t *testing.T, request func(string) (string, string)) {
		provider := modeltest.Start(t, numbered)
		var first []string
		s := start(t, modelsAt(provider.URL), noLimits, func(p program) (any, error) {
			if p.task.Attempt == 1 {
				first = []string{p.post(request("Same")), p.post(request("Same")), p.post(request("Other"))}
				return nil, ask
			}
			path, body := request("Other")
			expect.Has(t, p.post(path, body, "Anthropic-Beta", "another-meaning"), "reply-4.")
			other := p.post(strings.TrimPrefix(path, "/v1"), body, "X-Stainless-Retry-Count", "1")
			expect.Equal(t, []string{p.post(request("Same")), p.post(request("Same")), other}, first)
			expect.Has(t, p.post(request("Same")), "reply-5.")
			return nil, nil
		})
		s.answer()
		s.await(runs.Succeeded)
		expect.EachHas(t, first, "reply-1.", "reply-2.", "reply-3.")
		expect.Equal(t, s.usage().OutputTokens, 500)
	})
}

func TestADroppedCallIsPaidForOnce(t *testing.T) {
	for name, joins := range map[string]bool{"the repeat joins it": true, "the repeat gets its recording": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			arrived, release, sites := make(chan struct{}), make(chan struct{}), make(chan *site, 1)
			provider := serve(t, func(w http.ResponseWriter, _ *http.Request) {
				close(arrived) // a second request would panic
				if joins {
					stream(w, modeltest.Delta("content", "first"))
				}
				<-release
				stream(w, modeltest.Delta("content", "last"), modeltest.Finish("stop"), counted, modeltest.Done)
			})
			s := start(t, modelsAt(provider), noLimits, func(p program) (any, error) {
				path, body := chat("Hello", streamed)
				impatient, s := p, <-sites
				var giveUp func()
				impatient.ctx, giveUp = context.WithCancel(p.ctx)
				go func() { <-arrived; giveUp() }()
				expect.Has(t, impatient.post(path, body), "BROKEN")
				if !joins {
					close(release)
					expect.Until(t, "its record", func() bool { return len(s.events(ledger.ModelCalled)) > 0 })
				}
				repeat := p.begin(t, path, body)
				if joins {
					close(release)
				}
				answer, err := io.ReadAll(repeat)
				return string(answer), err
			})
			sites <- s
			s.await(runs.Succeeded)
			expect.Has(t, s.output(), "last", "[DONE]")
			expect.Equal(t, []any{strings.Contains(s.output(), "first"), s.usage().OutputTokens}, []any{joins, int64(12)})
		})
	}
}

func TestEqualCallsSideBySideAreEachMade(t *testing.T) {
	var all sync.WaitGroup
	all.Add(3)
	provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply { all.Done(); all.Wait(); return numbered(r) })
	do(t, modelsAt(provider.URL), noLimits, func(p program) {
		answers := make([]string, 3)
		var calls sync.WaitGroup
		for i := range answers {
			calls.Go(func() { answers[i] = p.post(chat("A sample", "")) })
		}
		calls.Wait()
		expect.Equal(t, len(slices.Compact(slices.Sorted(slices.Values(answers)))), 3)
	})
}

func TestAStreamThatIsLeftIsCounted(t *testing.T) {
	for limits, least := range map[string]int64{noLimits: 1, wideCap: 500} {
		t.Run(limits, func(t *testing.T) {
			t.Parallel()
			provider := modeltest.Start(t, modeltest.Replies(modeltest.Reply{Events: []string{modeltest.Delta("content", "Some words")}, Hang: true}))
			s := do(t, modelsAt(provider.URL), limits, func(p program) {
				path, body := chat("Hello", streamed+`,"max_tokens":500`)
				_ = p.begin(t, path, body).Close()
			})
			expect.Equal(t, s.usage().InputTokens > 0 && s.usage().OutputTokens >= least, true)
		})
	}
}

func TestACallUnderWayAtAWaitIsFinishedAndKept(t *testing.T) {
	arrived, left := make(chan struct{}), make(chan struct{})
	provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply { close(arrived); <-left; return numbered(r) })
	s := start(t, modelsAt(provider.URL), noLimits, func(p program) (any, error) {
		if p.task.Attempt > 1 {
			return p.post(chat("Hello", "")), nil
		}
		p.ctx = t.Context()
		go func() { expect.Has(t, p.post(chat("Hello", "")), "401 "); close(left) }()
		<-arrived
		return nil, ask
	})
	s.answer()
	s.await(runs.Succeeded)
	expect.Has(t, s.output(), "reply-1.")
}

func busy(status int, retryAfter string) modeltest.Reply {
	reply := modeltest.Refuse(status, "Slow down")
	reply.Header.Set("Retry-After", retryAfter)
	return reply
}

func TestShortWaitsHappenInTheGateway(t *testing.T) {
	eachAPI(t, func(t *testing.T, request func(string) (string, string)) {
		overloaded := modeltest.Refuse(200, "Overloaded")
		overloaded.Body = `{"error":{"type":"overloaded_error","message":"Overloaded"}}`
		provider := modeltest.Start(t, modeltest.Replies(busy(429, "0.01"), busy(503, "0.01"), overloaded, modeltest.Say("Here")))
		s := do(t, modelsAt(provider.URL), wideCap, func(p program) { expect.Has(t, p.post(request("Hello")), "200 ", "!verloaded") })
		expect.Equal(t, []int{len(s.events(ledger.StepStarted)), len(s.events(ledger.ModelCalled)), len(provider.Requests())}, []int{1, 1, 4})
	})
}

func TestALongWaitFreesTheSlot(t *testing.T) {
	for name, interval := range map[string]time.Duration{"for the provider": 0, "for the rate": time.Hour} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := modeltest.Start(t, modeltest.Replies(modeltest.Say("First"), busy(429, "3600")))
			models := modelsAt(provider.URL)
			models[0].Interval = interval
			s := start(t, models, noLimits, func(p program) (any, error) {
				p.post(chat("One", ""))
				expect.Has(t, p.post(chat("Two", "")), "BROKEN", "!429 ")
				return nil, p.ctx.Err()
			})
			expect.Until(t, "the release", func() bool { return len(s.events(ledger.AttemptReleased)) > 0 })
			wait := s.await(runs.Running).Steps[0].Wait
			expect.Equal(t, []any{wait.Kind, time.Until(wait.Until).Round(10 * time.Minute)}, []any{runs.WaitProvider, time.Hour})
		})
	}
}

func TestAProgramThatGivesUpOnACallWhichWeHoldStartsAgain(t *testing.T) {
	provider := modeltest.Start(t, modeltest.Replies(modeltest.Say("First"), busy(429, "60"), modeltest.Say("Second")))
	s := start(t, modelsAt(provider.URL), noLimits, func(p program) (any, error) {
		p.post(chat("One", ""))
		if p.task.Attempt > 1 {
			return p.post(chat("Two", "")), nil
		}
		var giveUp func()
		p.ctx, giveUp = context.WithCancel(p.ctx)
		go func() {
			expect.Until(t, "the wait", func() bool { return taskstate.Of(p.task).Status() != "" })
			time.AfterFunc(1500*time.Millisecond, giveUp) // the client's timeout
		}()
		return nil, errors.New(p.post(chat("Two", "")))
	})
	expect.Until(t, "the release", func() bool { return len(s.events(ledger.AttemptReleased)) > 0 })
	expect.Must(s.Resume(t.Context(), s.run, runs.Limits{}))
	s.await(runs.Succeeded)
	expect.Has(t, s.output(), "Sec")
}

func TestAnEmptyAccountPausesTheRun(t *testing.T) {
	empty := modeltest.Reply{Status: 429, Body: `{"error":{"code":"insufficient_quota","message":"You exceeded your current quota"}}`}
	s := start(t, modelsAt(modeltest.Start(t, modeltest.Replies(empty, modeltest.Say("Paid"))).URL), noLimits, func(p program) (any, error) {
		return p.post(chat("Hello", "")), p.ctx.Err()
	})
	s.await(runs.Paused)
	expect.Must(s.Resume(t.Context(), s.run, runs.Limits{}))
	s.await(runs.Succeeded)
	expect.Has(t, s.output(), "Paid")
}

func TestAProvidersRefusalIsTheProgramsToHandle(t *testing.T) {
	const tooLong = `{"error":{"code":"context_length_exceeded","message":"This model's maximum context length is 8 tokens"}}`
	const tooLarge = `{"error":{"code":"rate_limit_exceeded","message":"Request too large for gpt-x on tokens per min (TPM): Limit 10, Requested 20."}}`
	provider := modeltest.Start(t, modeltest.Replies(
		modeltest.Reply{Status: 400, Body: tooLong}, modeltest.Reply{Status: 429, Body: tooLarge}, modeltest.Refuse(404, "No such thing"), modeltest.Say("Fine"),
	))
	s := do(t, modelsAt(provider.URL), noLimits, func(p program) {
		expect.Equal(t, p.post(chat("Hello", "")), "400 "+tooLong)
		expect.Equal(t, p.post(chat("Hello", streamed)), "400 "+tooLarge)
		expect.Has(t, p.post(chat("Hello", "")), "404 ", "No such thing")
		expect.Has(t, p.post(chat("Hello", "")), "200 ", "Fine")
	})
	expect.Equal(t, len(s.events(ledger.ModelCalled)), 1)
}

func TestAnErrorThatFollowsTheOpeningOfAStreamIsWaitedOutToo(t *testing.T) {
	const created, started = `{"type":"response.created","response":{}}`, `{"type":"message_start","message":{"usage":{"input_tokens":900,"output_tokens":1}}}`
	for name, c := range map[string]struct {
		api    func(text, more string) (string, string)
		events []string
	}{
		"a rate limit":      {responses, []string{created, `{"type":"error","error":{"code":"rate_limit_exceeded","message":"Try again in 10ms"}}`}},
		"a failed response": {responses, []string{created, `{"type":"response.failed","response":{"error":{"code":"server_error","message":"Sorry"}}}`}},
		"an overload":       {messages, []string{started, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`}},
		"an empty account":  {responses, []string{created, `{"type":"error","error":{"code":"insufficient_quota","message":"You exceeded your current quota"}}`}},
	} {
		for _, late := range []bool{false, true} {
			t.Run(fmt.Sprint(name, ", late ", late), func(t *testing.T) {
				t.Parallel()
				rest := modeltest.Start(t, numbered)
				relay := httputil.NewSingleHostReverseProxy(expect.Must(url.Parse(strings.TrimSuffix(rest.URL, "/v1"))))
				var calls atomic.Int64
				opened := make(chan struct{}, 2)
				provider := serve(t, func(w http.ResponseWriter, r *http.Request) {
					if calls.Add(1) > 1 {
						relay.ServeHTTP(w, r)
						return
					}
					if stream(w, c.events[0]); late {
						<-opened
					}
					stream(w, c.events[1])
				})
				s := start(t, modelsAt(provider), wideCap, func(p program) (any, error) {
					path, body := c.api("Hello", streamed)
					res, err := p.open(http.MethodPost, path, body)
					if err != nil {
						return nil, err
					}
					defer res.Body.Close()
					opened <- struct{}{}
					answer, err := io.ReadAll(res.Body)
					expect.Has(t, string(answer), "!event: error", "!response.failed")
					return string(answer), err
				})
				if name == "an empty account" {
					s.await(runs.Paused)
					expect.Must(s.Resume(t.Context(), s.run, runs.Limits{}))
				}
				s.await(runs.Succeeded)
				expect.Has(t, s.output(), "reply-1.")
				expect.Equal(t, s.usage().Amount().Tokens, 1000)
			})
		}
	}
}

func TestEqualRequestsAreReplayedInTheOrderOfTheirStarts(t *testing.T) {
	arrived, overtaken := make(chan struct{}), make(chan struct{})
	provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if r.Number == 1 {
			close(arrived)
			<-overtaken
		}
		return numbered(r)
	})
	s := start(t, modelsAt(provider.URL), noLimits, func(p program) (any, error) {
		if p.task.Attempt > 1 {
			return p.post(chat("A sample", "")), nil
		}
		go func() { <-arrived; p.post(chat("A sample", "")); close(overtaken) }() // on a later connection
		p.post(chat("A sample", ""))
		return nil, ask
	})
	s.answer()
	s.await(runs.Succeeded)
	expect.Has(t, s.output(), "reply-1.")
}

func TestAProgramThatFailsAtABrokenStreamStartsAgainForAWhile(t *testing.T) {
	broke := errors.New("the stream broke")
	for name, c := range map[string]struct {
		breaks, starts int
		differs        bool
		then           func(program) error
		status         runs.Status
	}{
		"until it mends":              {breaks: 2, starts: 3, status: runs.Succeeded},
		"but not for ever":            {breaks: 99, starts: 4, status: runs.Failed},
		"nor if its requests differ":  {breaks: 99, starts: 13, differs: true, status: runs.Failed},
		"nor if it says not to":       {breaks: 1, starts: 1, then: func(program) error { return executor.Permanent(broke) }, status: runs.Failed},
		"nor if it had got over that": {breaks: 1, starts: 1, then: func(p program) error { p.post(chat("Three", "")); return broke }, status: runs.Failed},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			provider := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
				if r.Number > 1 && r.Number <= 1+c.breaks {
					return modeltest.Cut("Half a rep")
				}
				return numbered(r)
			})
			s := start(t, modelsAt(provider.URL), noLimits, func(p program) (any, error) {
				expect.Has(t, p.post(chat("One", "")), "reply-1.")
				answer := p.post(chat(fmt.Sprint("Two", map[bool]int{true: p.task.Attempt}[c.differs]), streamed))
				if !strings.Contains(answer, "BROKEN") {
					return nil, nil
				}
				if expect.Has(t, answer, "Half ", "event: error"); c.then != nil {
					return nil, c.then(p)
				}
				return nil, broke
			})
			expect.Until(t, "its end", func() bool {
				_, _ = s.Resume(t.Context(), s.run, runs.Limits{}) // which tries again at once, if the step is waiting
				return expect.Must(s.Run(t.Context(), s.run)).Status.Ended()
			})
			expect.Equal(t, s.await(c.status).Steps[0].Attempts, c.starts)
			expect.Equal(t, len(s.events(ledger.ModelCalled)), len(provider.Requests()))
		})
	}
}
