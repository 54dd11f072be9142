package handlers

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/roles"
)

// processRunner does its tasks in child processes.
type processRunner interface {
	Confine(sandbox.Policy) error
	Handle(context.Context, *process.Task) (json.RawMessage, error)
}

// confined returns the runner's handler, in a sandbox if the role asks for one.
func (s setup) confined(runner processRunner) (handler, error) {
	if s.role.Sandbox == roles.Landlock {
		p, err := s.policy()
		if err == nil {
			err = runner.Confine(p)
		}
		if err != nil {
			return nil, err
		}
	}
	return runner.Handle, nil
}

func (s setup) policy() (p sandbox.Policy, err error) {
	p.Hidden = s.hidden
	if network := s.role.Network; network != nil {
		p.OpenNetwork, p.Hosts = network.Open, network.Hosts
	}
	p.Hosts = slices.Concat(p.Hosts, s.lasting.addresses())
	p.Writable, err = locateAll("writable", s.role.Writable)
	if err == nil {
		p.Readable, err = locateAll("readable", s.role.Readable)
	}
	return p, err
}

// locateAll locates the paths that a role lists under key.
func locateAll(key string, paths []string) (located []string, err error) {
	for _, path := range paths {
		found, err := locate(path)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", key, path, err)
		}
		located = append(located, found)
	}
	return located, nil
}

// locate resolves a folder against the executor's directory, or its user's home.
func locate(folder string) (string, error) {
	if folder == "~" || strings.HasPrefix(folder, "~/") {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", err
		}
		folder = home + folder[1:]
	}
	return filepath.Abs(folder)
}
