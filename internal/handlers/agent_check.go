package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/roles"
)

// checkTimeout is for a server with no timeout of its own: someone is waiting.
const checkTimeout = 30 * time.Second

// checkAgent also starts the role's MCP servers, and notes what they offer.
func checkAgent(ctx context.Context, s setup) (notes []string, err error) {
	spec := s.role.Agent
	a, err := newAgent(s)
	if spec == nil {
		return nil, err
	}
	notes, emptyKeys := checkModels(a.Models, spec.Models, s.models, err)
	faults := []error{err, emptyKeys}
	if slices.Contains(spec.Tools, "web") && len(spec.Web.Allow) == 0 {
		notes = append(notes, "web.allow lists no host, so fetch reaches none")
	}

	names := slices.Sorted(maps.Keys(spec.MCP))
	found, failed := make([][]string, len(names)), make([]error, len(names))
	var checks sync.WaitGroup
	for i, name := range names {
		server := spec.MCP[name]
		server.Timeout = cmp.Or(server.Timeout, checkTimeout)
		// A fault in the settings is among newAgent's.
		if capability, err := mcpServer(name, server); err == nil {
			checks.Go(func() { found[i], failed[i] = checkServer(ctx, name, capability, spec.Approve) })
		}
	}
	checks.Wait()
	for i, name := range names {
		notes = append(notes, fmt.Sprintf("MCP server %s offers %s", name, cmp.Or(strings.Join(found[i], ", "), "no tools")))
	}
	err = errors.Join(append(faults, failed...)...)
	if err == nil {
		return notes, nil
	}
	// A server may print its key when it fails.
	return nil, errors.New(redact.New(append(redact.FromEnvironment(os.Environ(), s.role.Secrets).Values, a.Secrets...)).Hide(err.Error()))
}

// checkModels is stricter than start-up. It leaves out what is among the faults that are known.
func checkModels(built []agent.Endpoint, names []string, models map[string]roles.Model, known error) (notes []string, err error) {
	for _, e := range built {
		if e.Price == nil {
			notes = append(notes, fmt.Sprintf("model %s has no price, so runs under limits.usd or a budget in dollars can't use it", e.Name))
		}
	}
	for _, name := range names {
		// An executor starts all the same if the server is on loopback.
		if env := models[name].KeyEnv; env != "" && getenv(env) == "" && (known == nil || !strings.Contains(known.Error(), env)) {
			err = errors.Join(err, fmt.Errorf("model %s: %s is empty: set it, or remove `key_env` if the server needs no key", name, env))
		}
	}
	return notes, err
}

// checkServer reaches a server as an attempt in the current directory would, and returns its tools' names.
func checkServer(ctx context.Context, server string, capability agent.Capability, approve []string) (tools []string, err error) {
	kit, err := capability(ctx, new(agent.Session))
	if err != nil {
		return nil, err
	}
	defer kit.Close()
	for _, tool := range kit.Tools {
		tools = append(tools, tool.Name)
	}
	for _, name := range approve {
		if strings.HasPrefix(name, "mcp__"+server+"__") && !strings.HasSuffix(name, "*") && !slices.Contains(tools, name) {
			return nil, fmt.Errorf("approve names %s, but MCP server %s offers only %s", name, server, strings.Join(tools, ", "))
		}
	}
	return tools, nil
}
