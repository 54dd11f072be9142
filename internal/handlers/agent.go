package handlers

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/code"
	"example.com/rostrum/agent/files"
	"example.com/rostrum/agent/guardrail"
	"example.com/rostrum/agent/mcp"
	"example.com/rostrum/agent/memory"
	"example.com/rostrum/agent/shell"
	"example.com/rostrum/agent/web"
	"example.com/rostrum/roles"
)

// Servers that need no key are often given one such as "none", which would be
// masked out of ordinary text.
const shortestKey = 8

// newAgent reports all that the role lacks, not just the first thing.
func newAgent(role roles.Role, models map[string]roles.Model, hidden []string) (*agent.Agent, error) {
	spec := role.Agent
	if spec == nil {
		spec = roles.Builtin()["agent"].Agent
	}
	a := &agent.Agent{Instructions: spec.Instructions, MaxTurns: spec.MaxTurns, MaxToolCalls: spec.MaxToolCalls, Secrets: secrets(spec, models)}
	var err error
	a.Models, err = endpoints(spec.Models, models)
	faults := []error{err}
	a.Capabilities = append(a.Capabilities, files.Instructions(files.Config{Hidden: hidden}))
	for _, group := range spec.Tools {
		capability, err := toolGroup(group, role, hidden)
		a.Capabilities, faults = append(a.Capabilities, capability), append(faults, err)
	}
	if len(spec.Delegate) > 0 {
		a.Capabilities = append(a.Capabilities, agent.Delegate(spec.Delegate...))
	}
	for _, name := range slices.Sorted(maps.Keys(spec.MCP)) {
		capability, err := mcpServer(name, spec.MCP[name])
		a.Capabilities, faults = append(a.Capabilities, capability), append(faults, err)
	}
	if len(spec.MCP) > 0 {
		a.Capabilities = append(a.Capabilities, mcp.Search(spec.MaxMCPTools))
	}
	if len(spec.Guardrails) > 0 {
		configs := make([]guardrail.Config, len(spec.Guardrails))
		for i, g := range spec.Guardrails {
			configs[i] = guardrail.Config(g)
		}
		capability, err := guardrail.New(configs...)
		a.Capabilities, faults = append(a.Capabilities, capability), append(faults, err)
	}
	// Last, so that a person sees a call as it will run.
	if len(spec.Approve) > 0 {
		a.Capabilities = append(a.Capabilities, agent.RequireApproval(spec.Approve...))
	}
	return a, errors.Join(faults...)
}

func toolGroup(group string, role roles.Role, hidden []string) (agent.Capability, error) {
	switch group {
	case "read":
		return files.Read(files.Config{Hidden: hidden}), nil
	case "write":
		return files.Write(files.Config{Hidden: hidden}), nil
	case "ask":
		return agent.Ask(), nil
	case "todo":
		return agent.Todo(), nil
	case "skills":
		folders, err := skillFolders(role.Agent.Skills)
		return files.Skills(files.Config{Hidden: hidden}, folders...), err
	case "code":
		return code.New(code.Config(role.Agent.Code))
	case "memory":
		return memory.New(memory.Config(role.Agent.Memory))
	case "web":
		return web.New(web.Config(role.Agent.Web))
	case "shell":
		p, err := policy(role, hidden)
		if err != nil {
			return nil, err
		}
		// A skill may come with scripts to run. A missing folder is the skills group's fault to report.
		skills, _ := skillFolders(role.Agent.Skills)
		spec := role.Agent.Shell
		return shell.New(shell.Config{
			Timeout: spec.Timeout, Env: spec.Env, Allow: spec.Allow, Deny: spec.Deny,
			Writable: p.Writable, Readable: append(p.Readable, slices.DeleteFunc(skills, filepath.IsLocal)...), Hidden: hidden,
			Hosts: p.Hosts, OpenNetwork: p.OpenNetwork, NoSandbox: role.Sandbox == roles.NoSandbox,
		})
	}
	return nil, fmt.Errorf("there is no group of tools %q", group)
}

// skillFolders leaves those in the working directory to each attempt. The others
// are the executor's own, so one that is missing is a fault now.
func skillFolders(named []string) ([]string, error) {
	folders := slices.Clone(named)
	for i, folder := range named {
		if filepath.IsLocal(folder) && folder != "~" && !strings.HasPrefix(folder, "~/") {
			continue
		}
		var err error
		if folders[i], err = locate(folder); err == nil {
			_, err = os.ReadDir(folders[i])
		}
		if err != nil {
			return nil, fmt.Errorf("skills %s: %w: name a folder that holds a folder for each skill", folder, err)
		}
	}
	return folders, nil
}

// secrets are the values of the variables that hold a key to a model or an MCP
// server, whatever their names. The executor adds its own and the role's.
func secrets(spec *roles.AgentSpec, models map[string]roles.Model) (values []string) {
	keys := append(keyVariables(models), openAIMaker.keyEnv, anthropicMaker.keyEnv, "ROSTRUM_TOKEN", "NATS_PASSWORD", "NATS_TOKEN")
	for _, server := range spec.MCP {
		for _, value := range server.Headers {
			keys = append(keys, references(value)...)
		}
		for key, value := range server.Env {
			for _, name := range references(value) {
				if keyLike.MatchString(name) || keyLike.MatchString(key) && !commonplace.MatchString(name) {
					keys = append(keys, name)
				}
			}
		}
	}
	for _, name := range keys {
		if value := getenv(name); len(value) >= shortestKey {
			values = append(values, value)
		}
	}
	return values
}

var (
	variable = regexp.MustCompile(`\$\{([A-Za-z_][A-Za-z0-9_]*)\}`)
	keyLike  = regexp.MustCompile(`(?i)key|token|secret|password`)
	// commonplace variables are no secret even in KEY_FILE: ${HOME}/key.
	commonplace = regexp.MustCompile(`^(HOME|PWD|TMPDIR|USER|XDG_.*)$`)
)

func references(value string) (names []string) {
	for _, match := range variable.FindAllStringSubmatch(value, -1) {
		names = append(names, match[1])
	}
	return names
}

func mcpServer(name string, server roles.MCPServer) (agent.Capability, error) {
	cfg, err := serverConfig(name, server)
	capability, invalid := mcp.New(cfg)
	return capability, errors.Join(err, invalid)
}

func serverConfig(name string, server roles.MCPServer) (mcp.Config, error) {
	var faults []error
	expand := func(pairs map[string]string) map[string]string {
		expanded := maps.Clone(pairs)
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			expanded[key] = variable.ReplaceAllStringFunc(pairs[key], func(reference string) string {
				env := reference[2 : len(reference)-1]
				if getenv(env) == "" {
					faults = append(faults, fmt.Errorf("MCP server %s: %s is empty, and %s needs it", name, env, key))
				}
				return getenv(env)
			})
		}
		return expanded
	}
	cfg := mcp.Config{
		Name: name, Command: server.Command, Env: expand(server.Env), URL: server.URL, Headers: expand(server.Headers),
		Allow: server.Allow, Timeout: server.Timeout,
	}
	if len(cfg.Command) > 0 {
		if _, err := exec.LookPath(cfg.Command[0]); err != nil && !errors.Is(err, exec.ErrDot) {
			faults = append(faults, fmt.Errorf("MCP server %s: command %q not found: install it on PATH, or give its path", name, cfg.Command[0]))
		}
	}
	return cfg, errors.Join(faults...)
}
