// Package site runs Rostrum's programs as an operator would, and drives them from outside.
package site

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
)

// Site is one data folder and the processes that use it.
type Site struct {
	// Data is the data folder.
	Data string
	// Orchestrator is the latest that Serve started.
	Orchestrator *proc.Process
	Executors    []*proc.Process

	group           *proc.Group
	bin, url, token string
	hookSecret      string
	http            *http.Client
}

// New starts nothing. The programs are in the folder bin.
func New(g *proc.Group, bin string) *Site {
	return &Site{
		Data: filepath.Join(g.Dir, "data"), group: g, bin: bin, token: rand.Text(), hookSecret: rand.Text(),
		http: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 4096}},
	}
}

// command hides the user's own settings, which could name a real server or collector.
func (s *Site) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(s.bin, program), args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool {
		prefix, _, _ := strings.Cut(v, "_")
		return prefix == "ROSTRUM" || prefix == "NATS" || prefix == "OTEL"
	})
	cmd.Env = append(cmd.Env, "ROSTRUM_DATA="+s.Data)
	return cmd
}

// Serve starts an orchestrator and returns once it is ready. Without flags, its bus is embedded.
func (s *Site) Serve(ctx context.Context, flags ...string) error {
	ports, err := proc.FreePorts(2)
	if err != nil {
		return err
	}
	if len(flags) == 0 {
		flags = []string{"--bus-listen", "127.0.0.1:" + ports[1]}
	}
	s.url = "http://127.0.0.1:" + ports[0]
	cmd := s.command(ctx, "orchestrator", append([]string{"serve", "--listen", "127.0.0.1:" + ports[0]}, flags...)...)
	cmd.Env = append(cmd.Env, "ROSTRUM_TOKEN="+s.token, hookSecretEnv+"="+s.hookSecret)
	s.Orchestrator, err = s.group.Start(cmd)
	if err != nil {
		return err
	}
	return s.Orchestrator.Await(ctx, func() error { return s.Ready(ctx) })
}

// Ready asks /readyz.
func (s *Site) Ready(ctx context.Context) error {
	_, err := s.call(ctx, http.MethodGet, "/readyz", nil)
	return err
}

// StartExecutors starts n more executors of a built-in role, and returns once all have registered.
func (s *Site) StartExecutors(ctx context.Context, n int, role string, slots int, flags ...string) error {
	for range n {
		p, err := s.StartExecutor(ctx, nil, append([]string{"--role", role, "--slots", strconv.Itoa(slots)}, flags...)...)
		if err != nil {
			return err
		}
		s.Executors = append(s.Executors, p)
	}
	return s.AwaitMetric(ctx, "rostrum_executors", len(s.Executors))
}

// StartRoles starts one more executor, of all that a roles file has, and returns once it has registered.
func (s *Site) StartRoles(ctx context.Context, file any, slots int, env ...string) error {
	path := filepath.Join(s.group.Dir, fmt.Sprintf("roles-%d.json", len(s.Executors)))
	if err := os.WriteFile(path, jsonv.Must(file), 0o600); err != nil {
		return err
	}
	p, err := s.StartExecutor(ctx, env, "--roles", path, "--slots", strconv.Itoa(slots))
	if err != nil {
		return err
	}
	s.Executors = append(s.Executors, p)
	// It is the executor that is watched, since a role that can't start ends it.
	return p.Await(ctx, func() error { return s.checkMetric(ctx, "rostrum_executors", len(s.Executors)) })
}

// StartExecutor starts one with more variables in its environment, and neither waits for it nor lists it.
func (s *Site) StartExecutor(ctx context.Context, env []string, flags ...string) (*proc.Process, error) {
	cmd := s.command(ctx, "executor", flags...)
	cmd.Env = append(cmd.Env, env...)
	return s.group.Start(cmd)
}

// Command runs one of the orchestrator's commands, and returns its standard output.
func (s *Site) Command(ctx context.Context, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := s.command(ctx, "orchestrator", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", cmd, err, &stderr)
	}
	return string(out), nil
}

// run is the part of a run that is checked. Package client isn't used because it
// fetches every step's row, which would be timed along with the run.
type run struct {
	ID, Status, Error string
	Output            json.RawMessage
	Usage             ledger.Usage
	Ended             time.Time
}

// open returns the body of a call that succeeded, which the caller must close.
func (s *Site) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	req, err := http.NewRequestWithContext(ctx, method, s.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Authorization", "Bearer "+s.token)
	req.Header.Set("Content-Type", "application/json")
	resp, err := s.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= http.StatusMultipleChoices {
		defer resp.Body.Close()
		answer, _ := io.ReadAll(resp.Body)
		return nil, fmt.Errorf("%s %s: %s: %.400s", method, path, resp.Status, answer)
	}
	return resp.Body, nil
}

func (s *Site) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	answer, err := s.open(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	defer answer.Close()
	return io.ReadAll(answer)
}

// Watch follows a run's events from its first to its seal, and counts them.
func (s *Site) Watch(ctx context.Context, id string) (events int, err error) {
	err = s.Follow(ctx, id, func([]byte) error { events++; return nil })
	return events, err
}

// Follow calls f with each line of a ledger as it arrives, from the first to the seal or to f's error.
func (s *Site) Follow(ctx context.Context, id string, f func(line []byte) error) error {
	stream, err := s.open(ctx, http.MethodGet, "/v1/runs/"+id+"/events", nil)
	if err != nil {
		return err
	}
	defer stream.Close()
	lines := bufio.NewScanner(stream)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		if line, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); ok {
			if err := f(line); err != nil {
				return err
			}
		}
	}
	return lines.Err()
}

// Apply stores a plan.
func (s *Site) Apply(ctx context.Context, plan Source) error {
	_, err := s.call(ctx, http.MethodPost, "/v1/plans", plan.Gives(nil, nil).request)
	return err
}

// Remove forgets a stored plan.
func (s *Site) Remove(ctx context.Context, name string) error {
	_, err := s.call(ctx, http.MethodPost, "/v1/plans/"+name+"/remove", []byte("{}"))
	return err
}

func (s *Site) callForRun(ctx context.Context, method, path string, body []byte) (r run, err error) {
	answer, err := s.call(ctx, method, path, body)
	if err == nil {
		err = json.Unmarshal(answer, &r)
	}
	return r, err
}

// Submit returns the id of a new run.
func (s *Site) Submit(ctx context.Context, p Plan) (string, error) {
	r, err := s.callForRun(ctx, http.MethodPost, "/v1/runs?steps=false", p.request)
	return r.ID, err
}

// Retry returns the id of a new run, made from one that has ended.
func (s *Site) Retry(ctx context.Context, id string) (string, error) {
	r, err := s.callForRun(ctx, http.MethodPost, "/v1/runs/"+id+"/retry?steps=false", []byte("{}"))
	return r.ID, err
}

func (s *Site) awaitEnd(ctx context.Context, id string) (run, error) {
	for {
		r, err := s.callForRun(ctx, http.MethodGet, "/v1/runs/"+id+"?wait=30s&steps=false", nil)
		if err != nil || r.Status != "running" && r.Status != "queued" {
			return r, err
		}
	}
}

// Wait returns once a run of p has ended, with an error unless it ended as p must.
func (s *Site) Wait(ctx context.Context, id string, p Plan) error {
	_, err := s.Ended(ctx, id, p)
	return err
}

// Ended is Wait, and also returns the time that the run's ledger gives its end.
func (s *Site) Ended(ctx context.Context, id string, p Plan) (time.Time, error) {
	r, err := s.awaitEnd(ctx, id)
	switch {
	case err != nil:
	case p.failure != "" && r.Status == "failed" && strings.Contains(r.Error, p.failure):
	case p.failure != "":
		err = fmt.Errorf("run %s is %s, and should have failed with %q: %s", id, r.Status, p.failure, r.Error)
	case r.Status != "succeeded" || !bytes.Equal(r.Output, p.output):
		err = fmt.Errorf("run %s is %s with output %.200s, want %.200s: %s", id, r.Status, r.Output, p.output, r.Error)
	}
	return r.Ended, err
}

// Run submits p and waits for it.
func (s *Site) Run(ctx context.Context, p Plan) error {
	id, err := s.Submit(ctx, p)
	if err != nil {
		return err
	}
	return s.Wait(ctx, id, p)
}

// Result runs a plan whose output isn't known ahead. The run must succeed, and its output is decoded into output.
func (s *Site) Result(ctx context.Context, plan Source, output any) (ledger.Usage, error) {
	id, err := s.Submit(ctx, plan.Gives(nil, nil))
	if err != nil {
		return ledger.Usage{}, err
	}
	r, err := s.awaitEnd(ctx, id)
	if err != nil {
		return ledger.Usage{}, err
	}
	if r.Status != "succeeded" {
		return ledger.Usage{}, fmt.Errorf("run %s is %s: %s", id, r.Status, r.Error)
	}
	return r.Usage, json.Unmarshal(r.Output, output)
}

// AwaitMetric returns once Metric gives want.
func (s *Site) AwaitMetric(ctx context.Context, name string, want int) error {
	return s.Orchestrator.Await(ctx, func() error { return s.checkMetric(ctx, name, want) })
}

func (s *Site) checkMetric(ctx context.Context, name string, want int) error {
	got, err := s.Metric(ctx, name)
	if err == nil && got != want {
		err = fmt.Errorf("%s is %d, want %d", name, got, want)
	}
	return err
}

// Metric returns the sum of the orchestrator's series of one name, or the one series if the name has its labels.
func (s *Site) Metric(ctx context.Context, name string) (int, error) {
	text, err := s.call(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return 0, err
	}
	var sum float64
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			fields := strings.Fields(line)
			value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
			if err != nil {
				return 0, err
			}
			sum += value
		}
	}
	return int(sum), nil
}
