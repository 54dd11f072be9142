package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/anthropic"
	"example.com/rostrum/agent/gateway"
	"example.com/rostrum/agent/openai"
	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const (
	secret   = "hunter2-hunter2"
	noLimits = "{}"
	wideCap  = "{tokens: 5000000, usd: 100}"
)

// modelsAt are gpt and claude, both at one server.
func modelsAt(url string) []gateway.Model {
	price := &agent.Price{Input: 1, Output: 10}
	headers := map[string]string{"anthropic-beta": "operators-beta", "X-Team": "the-blue-team"}
	return []gateway.Model{{Window: 50_000, Endpoint: agent.Endpoint{
		Name: "gpt", ModelID: "gpt-x", Price: price, Model: expect.Must(openai.New(openai.Config{BaseURL: url, Model: "gpt-x", Key: modeltest.Key})),
	}}, {Anthropic: true, Endpoint: agent.Endpoint{
		Name: "claude", ModelID: "claude-x", Price: price,
		Model: expect.Must(anthropic.New(anthropic.Config{BaseURL: url, Model: "claude-x", Key: modeltest.Key, Headers: headers})),
	}}}
}

// program is an attempt's side of the gateway. Its context ends when a process would be stopped.
type program struct {
	ctx  context.Context
	task *executor.Task[json.RawMessage]
	url  string
	key  string
}

// site is a fleet whose role own runs a function as its program.
type site struct {
	*client.Client
	t   *testing.T
	run string
}

func start(t *testing.T, models []gateway.Model, limits string, run func(program) (any, error)) *site {
	t.Helper()
	listener := expect.Must(net.Listen("tcp", "127.0.0.1:0"))
	g := expect.Must(gateway.New(listener.Addr(), models, []string{secret}))
	t.Cleanup(g.Serve(listener))
	fleet := executortest.Start(t, func(ex *executor.Executor) {
		executor.Handle(ex, "own", func(ctx context.Context, task *executor.Task[json.RawMessage]) (any, error) {
			a := g.Open(ctx, task, nil)
			running, stop := context.WithCancel(ctx)
			defer stop()
			go func() {
				select {
				case <-a.Stopped():
					stop()
				case <-running.Done():
				}
			}()
			output, err := run(program{running, task, "http://" + listener.Addr().String(), a.Access().OpenAI.Key})
			return output, a.Close(err)
		})
	})
	plan := "{limits: " + limits + ", steps: [{id: a, role: own, retries: 0}]}"
	return &site{fleet.Client, t, expect.Must(fleet.Client.Submit(t.Context(), client.Submission{Plan: []byte(plan)})).ID}
}

// do runs a program that makes its own checks.
func do(t *testing.T, models []gateway.Model, limits string, run func(program)) *site {
	t.Helper()
	s := start(t, models, limits, func(p program) (any, error) { run(p); return nil, nil })
	s.await(runs.Succeeded)
	return s
}

func (s *site) await(status runs.Status) (run *runs.Run) {
	s.t.Helper()
	expect.Until(s.t, "the run to be "+string(status), func() bool {
		run = expect.Must(s.Run(s.t.Context(), s.run))
		return run.Status == status || run.Status.Ended()
	})
	if run.Status != status {
		s.t.Fatalf("the run has %s: %+v\n%s", run.Status, run.Steps, s.log())
	}
	return run
}

func (s *site) usage() ledger.Usage { return expect.Must(s.Run(s.t.Context(), s.run)).Usage }

func (s *site) output() string { return string(expect.Must(s.Output(s.t.Context(), s.run, "a"))) }

func (s *site) log() (text string) {
	for _, l := range expect.Must(s.Logs(s.t.Context(), s.run, "a")) {
		text += l.Text
	}
	return text
}

func (s *site) events(kind ledger.Type) (found []ledger.Event) {
	for _, line := range expect.Must(s.Ledger(s.t.Context(), s.run)) {
		var e ledger.Event
		if expect.NoError(s.t, json.Unmarshal(line, &e)); e.Type == kind {
			found = append(found, e)
		}
	}
	return found
}

func (s *site) answer() {
	var open []runs.Question
	expect.Until(s.t, "a question", func() bool {
		open = expect.Must(s.Questions(s.t.Context(), s.run))
		return len(open) > 0
	})
	expect.NoError(s.t, s.Answer(s.t.Context(), open[0].ID, "yes"))
}

// open takes headers as pairs of name and value.
func (p program) open(method, path, body string, headers ...string) (*http.Response, error) {
	req := expect.Must(http.NewRequestWithContext(p.ctx, method, p.url+path, strings.NewReader(body)))
	req.Header.Set("Authorization", "Bearer "+p.key)
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return http.DefaultClient.Do(req)
}

// begin returns an answer as soon as it has begun.
func (p program) begin(t *testing.T, path, body string) io.ReadCloser {
	res, err := p.open(http.MethodPost, path, body)
	if err != nil {
		panic(err) // which fails the attempt
	}
	t.Cleanup(func() { _ = res.Body.Close() })
	return res.Body
}

// call returns the status and the body as one text, and any error too if the answer didn't come whole.
func (p program) call(method, path, body string, headers ...string) (string, error) {
	res, err := p.open(method, path, body, headers...)
	if err != nil {
		return "", err
	}
	defer res.Body.Close()
	answer, err := io.ReadAll(res.Body)
	return fmt.Sprintf("%d %s", res.StatusCode, answer), err
}

func (p program) post(path, body string, headers ...string) string {
	answer, err := p.call(http.MethodPost, path, body, headers...)
	if err != nil {
		return answer + " BROKEN: " + err.Error()
	}
	return answer
}

// chat and the next two return a route and a body. more is further fields, each after a comma.
func chat(text, more string) (path, body string) {
	return "/v1/chat/completions", fmt.Sprintf(`{"model":"gpt-x","messages":[{"role":"user","content":%q}]%s}`, text, more)
}

func responses(text, more string) (path, body string) {
	return "/v1/responses", fmt.Sprintf(`{"model":"gpt-x","input":%q%s}`, text, more)
}

func messages(text, more string) (path, body string) {
	return "/v1/messages", fmt.Sprintf(`{"model":"claude-x","max_tokens":4000,"messages":[{"role":"user","content":%q}]%s}`, text, more)
}

const streamed = `,"stream":true`

// eachAPI runs a test for each API, streamed and not.
func eachAPI(t *testing.T, test func(t *testing.T, request func(text string) (path, body string))) {
	for name, api := range map[string]func(text, more string) (string, string){"chat": chat, "responses": responses, "messages": messages} {
		for form, more := range map[string]string{"whole": "", "streamed": streamed} {
			t.Run(name+" "+form, func(t *testing.T) {
				t.Parallel()
				test(t, func(text string) (string, string) { return api(text, more) })
			})
		}
	}
}

// numbered says which request each reply is to, in both halves of its text.
func numbered(r modeltest.Request) modeltest.Reply {
	return modeltest.Say(strings.Repeat(fmt.Sprintf("reply-%d.", r.Number), 2))
}
