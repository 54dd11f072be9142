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
	"example.com/rostrum/agent/anthropic/bedrock"
	"example.com/rostrum/agent/code"
	"example.com/rostrum/agent/files"
	"example.com/rostrum/agent/guardrail"
	"example.com/rostrum/agent/mcp"
	"example.com/rostrum/agent/memory"
	"example.com/rostrum/agent/shell"
	"example.com/rostrum/agent/web"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/roles"
)

// shortestKey is the length below which a key is not masked. Servers that need none
// are often given one such as "none", which also occurs in ordinary text.
const shortestKey = 8

func newAgentHandler(s setup) (handler, error) {
	a, err := newAgent(s)
	return a.Handle, err
}

// Toolless returns an agent that can do nothing but reply. Its model is the
// named one of models, or with no name ROSTRUM_MODEL's.
func Toolless(name string, models map[string]roles.Model) (*agent.Agent, error) {
	spec := new(roles.AgentSpec)
	if name != "" {
		spec.Models = []string{name}
	}
	a, err := newAgent(setup{role: roles.Role{Kind: roles.Agent, Agent: spec}, models: models})
	a.Capabilities = nil // it has no working directory whose instructions would apply
	return a, err
}

// newAgent reports all that the role lacks, not just the first thing.
func newAgent(s setup) (*agent.Agent, error) {
	spec := s.role.Agent
	if spec == nil {
		spec = roles.Builtin()["agent"].Agent
	}
	a := &agent.Agent{Instructions: spec.Instructions, MaxTurns: spec.MaxTurns, MaxToolCalls: spec.MaxToolCalls, Secrets: secrets(spec.MCP, s.models)}
	var err error
	a.Models, err = endpoints(spec.Models, s.models)
	faults := []error{err}
	add := func(capability agent.Capability, err error) {
		a.Capabilities = append(a.Capabilities, capability)
		faults = append(faults, err)
	}
	add(files.Instructions(files.Config{Hidden: s.hidden}), nil)
	for _, group := range spec.Tools {
		add(toolGroup(group, s))
	}
	if len(spec.Delegate) > 0 {
		add(agent.Delegate(spec.Delegate...), nil)
	}
	for _, name := range slices.Sorted(maps.Keys(spec.MCP)) {
		add(mcpServer(name, spec.MCP[name]))
	}
	if len(spec.MCP) > 0 {
		add(mcp.Search(spec.MaxMCPTools), nil)
	}
	if len(spec.Guardrails) > 0 {
		configs := make([]guardrail.Config, len(spec.Guardrails))
		for i, g := range spec.Guardrails {
			configs[i] = guardrail.Config(g)
		}
		add(guardrail.New(configs...))
	}
	// Last, so that a person sees a call as it will run.
	if len(spec.Approve) > 0 {
		add(agent.RequireApproval(spec.Approve...), nil)
	}
	return a, errors.Join(faults...)
}

func toolGroup(group string, s setup) (agent.Capability, error) {
	role, hidden := s.role, s.hidden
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
		p, err := s.policy()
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

// skillFolders makes the executor's own folders absolute, and fails if one is missing.
// Those in the working directory stay relative, for each attempt to look up.
func skillFolders(named []string) ([]string, error) {
	folders := slices.Clone(named)
	for i, folder := range named {
		if filepath.IsLocal(folder) && folder != "~" && !strings.HasPrefix(folder, "~/") {
			continue
		}
		var err error
		folders[i], err = locate(folder)
		if err == nil {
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
func secrets(servers map[string]roles.MCPServer, models map[string]roles.Model) (values []string) {
	keys := append(keyVariables(models), openAIProvider.keyEnv, anthropicProvider.keyEnv, bedrock.KeyEnv, "ROSTRUM_TOKEN", "NATS_PASSWORD", "NATS_TOKEN")
	for _, server := range servers {
		for _, value := range server.Headers {
			keys = append(keys, references(value)...)
		}
		for key, value := range server.Env {
			for _, name := range references(value) {
				if keyLike.MatchString(name) || keyLike.MatchString(key) && !notSecret.MatchString(name) {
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
	keyLike = regexp.MustCompile(`(?i)key|token|secret|password`)
	// notSecret variables are no secret even in KEY_FILE: ${HOME}/key.
	notSecret = regexp.MustCompile(`^(HOME|PWD|TMPDIR|USER|XDG_.*)$`)
)

func references(value string) (names []string) {
	for _, match := range document.VariableReference.FindAllStringSubmatch(value, -1) {
		names = append(names, match[1])
	}
	return names
}

func mcpServer(name string, server roles.MCPServer) (agent.Capability, error) {
	cfg, err := serverConfig(name, server)
	capability, invalid := mcp.New(cfg)
	return capability, errors.Join(err, invalid)
}

// expandVariables replaces each ${NAME} in the value of a setting.
func expandVariables(setting, value string) (string, error) {
	var faults []error
	value = document.VariableReference.ReplaceAllStringFunc(value, func(reference string) string {
		env := reference[2 : len(reference)-1]
		if getenv(env) == "" {
			faults = append(faults, fmt.Errorf("%s is empty, and %s needs it", env, setting))
		}
		return getenv(env)
	})
	return value, errors.Join(faults...)
}

func serverConfig(name string, server roles.MCPServer) (mcp.Config, error) {
	var faults []error
	expand := func(pairs map[string]string) map[string]string {
		expanded := maps.Clone(pairs)
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			var err error
			if expanded[key], err = expandVariables(key, pairs[key]); err != nil {
				faults = append(faults, fmt.Errorf("MCP server %s: %w", name, err))
			}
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
