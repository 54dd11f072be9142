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

// Check finds all that Register would refuse, and also tries the role's MCP
// servers. It calls no model. The notes say what it found in order.
func Check(ctx context.Context, role roles.Role, file *roles.File, hidden ...string) (notes []string, err error) {
	for _, name := range role.Secrets {
		if getenv(name) == "" {
			notes = append(notes, fmt.Sprintf("the secret %s is empty, so there is nothing to mask", name))
		}
	}
	if role.Agent == nil {
		if _, err := handlerFor(role, file, hidden...); err != nil {
			return nil, err
		}
		if role.Kind == roles.Shell && role.Sandbox == "" {
			notes = append(notes, checkReviews(role, hidden)...)
		}
		return notes, nil
	}
	spec, models := role.Agent, cmp.Or(file, new(roles.File)).Models
	a, err := newAgent(role, models, hidden)
	faults := []error{err}
	for _, e := range a.Models {
		if e.Price == nil {
			notes = append(notes, fmt.Sprintf("model %s has no price, so runs with limits.usd can't use it", e.Name))
		}
	}
	for _, name := range spec.Models {
		// An executor starts all the same if the server is on loopback.
		if env := models[name].KeyEnv; env != "" && getenv(env) == "" && (err == nil || !strings.Contains(err.Error(), env)) {
			faults = append(faults, fmt.Errorf("model %s: %s is empty: set it, or remove `key_env` if the server needs no key", name, env))
		}
	}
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
	if err = errors.Join(append(faults, failed...)...); err == nil {
		return notes, nil
	}
	// A server may print its key when it fails.
	return nil, errors.New(redact.New(append(redact.FromEnvironment(os.Environ(), role.Secrets).Values, a.Secrets...)).Hide(err.Error()))
}

// checkReviews finds what stops only the role's reviews of agents' work, and so doesn't keep it from starting.
func checkReviews(role roles.Role, hidden []string) (notes []string) {
	if role.Writable != nil || role.Readable != nil || role.Network != nil {
		notes = append(notes, "only its reviews of agents' work are confined; add sandbox: landlock to confine its steps too")
	}
	role.Sandbox = roles.Landlock
	if _, err := handlerFor(role, nil, hidden...); err != nil {
		notes = append(notes, fmt.Sprintf("its reviews of agents' work will fail, as %v", err))
	}
	return notes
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
