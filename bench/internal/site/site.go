// Package site runs Rostrum's programs as an operator would, and drives them from outside.
package site

import (
	"bytes"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"example.com/rostrum/bench/internal/proc"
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
	if s.Orchestrator, err = s.group.Start(cmd); err != nil {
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
