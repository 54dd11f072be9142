// Package site runs Rostrum's programs as an operator would, and drives them from outside.
package site

import (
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

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/internal/base/jsonv"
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
	http            *http.Client
}

// New starts nothing. The programs are in the folder bin.
func New(g *proc.Group, bin string) *Site {
	return &Site{
		Data: filepath.Join(g.Dir, "data"), group: g, bin: bin, token: rand.Text(),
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
	cmd.Env = append(cmd.Env, "ROSTRUM_TOKEN="+s.token)
	s.Orchestrator, err = s.group.Start(cmd)
	if err != nil {
		return err
	}
	return s.Orchestrator.Await(ctx, func() error {
		_, err := s.call(ctx, http.MethodGet, "/readyz", nil)
		return err
	})
}

// StartExecutors starts n more executors of a built-in role, and returns once all have registered.
func (s *Site) StartExecutors(ctx context.Context, n int, role string, slots int, flags ...string) error {
	for range n {
		args := append([]string{"--role", role, "--slots", strconv.Itoa(slots)}, flags...)
		p, err := s.group.Start(s.command(ctx, "executor", args...))
		if err != nil {
			return err
		}
		s.Executors = append(s.Executors, p)
	}
	return s.AwaitMetric(ctx, "rostrum_executors", len(s.Executors))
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
}

func (s *Site) call(ctx context.Context, method, path string, body []byte) ([]byte, error) {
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
	defer resp.Body.Close()
	answer, err := io.ReadAll(resp.Body)
	if resp.StatusCode >= http.StatusMultipleChoices {
		return nil, fmt.Errorf("%s %s: %s: %.400s", method, path, resp.Status, answer)
	}
	return answer, err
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

// Wait returns once a run of p has ended, with an error unless it succeeded with the right output.
func (s *Site) Wait(ctx context.Context, id string, p Plan) error {
	for {
		r, err := s.callForRun(ctx, http.MethodGet, "/v1/runs/"+id+"?wait=30s&steps=false", nil)
		switch {
		case err != nil:
			return err
		case r.Status == "running":
		case r.Status != "succeeded" || !bytes.Equal(r.Output, p.output):
			return fmt.Errorf("run %s is %s with output %.200s, want %.200s: %s", id, r.Status, r.Output, p.output, r.Error)
		default:
			return nil
		}
	}
}

// Run submits p and waits for it.
func (s *Site) Run(ctx context.Context, p Plan) error {
	id, err := s.Submit(ctx, p)
	if err != nil {
		return err
	}
	return s.Wait(ctx, id, p)
}

// AwaitMetric returns once the sum of the orchestrator's series of one name is want.
func (s *Site) AwaitMetric(ctx context.Context, name string, want int) error {
	return s.Orchestrator.Await(ctx, func() error {
		text, err := s.call(ctx, http.MethodGet, "/metrics", nil)
		if err != nil {
			return err
		}
		var sum float64
		for line := range strings.Lines(string(text)) {
			if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
				fields := strings.Fields(line)
				value, err := strconv.ParseFloat(fields[len(fields)-1], 64)
				if err != nil {
					return err
				}
				sum += value
			}
		}
		if int(sum) != want {
			return fmt.Errorf("%s is %.0f, want %d", name, sum, want)
		}
		return nil
	})
}

// Step is a step of a plan.
type Step struct {
	ID      string   `json:"id"`
	Role    string   `json:"role,omitempty"`
	Run     string   `json:"run,omitempty"`
	Ask     string   `json:"ask,omitempty"`
	Input   any      `json:"input,omitempty"`
	Needs   []string `json:"needs,omitempty"`
	ForEach any      `json:"for_each,omitempty"`
}

// Plan is a submission, encoded ahead so that encoding isn't timed, and the output that it must give.
type Plan struct{ request, output []byte }

// NewPlan makes a plan whose output is an expression, which must come to want.
func NewPlan(steps []Step, expression string, want any) Plan {
	plan := map[string]any{"steps": steps, "output": "${{ " + expression + " }}"}
	return Plan{request: jsonv.Must(map[string]any{"plan": plan}), output: jsonv.Must(want)}
}

// Echo makes a plan of the given shape, in which role echo returns input from every step.
func Echo(shape load.Shape, input any) Plan {
	var steps []Step
	var before []string
	for _, width := range shape {
		layer := make([]string, width)
		for i := range layer {
			layer[i] = fmt.Sprint("s", len(steps))
			steps = append(steps, Step{ID: layer[i], Role: "echo", Input: input, Needs: before})
		}
		before = layer
	}
	return NewPlan(steps, "steps."+before[0]+".output", input)
}
