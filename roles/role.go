// Package roles says who does a plan's work. A plan only names roles; the roles
// file of each executor defines them.
package roles

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/rostrum/internal/base/document"
)

// Kind is the way a role does its tasks. Its value is its key in a roles file.
// Switch on it, rather than compare it: the linter names each switch that lacks a kind.
type Kind string

// The kinds of role.
const (
	Shell   Kind = "shell"   // runs the step's own script
	Command Kind = "command" // runs a program that the operator chose
	Worker  Kind = "worker"  // keeps such a program running, and gives it many tasks
	Echo    Kind = "echo"    // returns its input
	Agent   Kind = "agent"   // asks a model
	CLI     Kind = "cli"     // runs a coding agent's own program
)

// Role is what an executor does with the tasks for one role name.
type Role struct {
	Kind Kind
	// Slots caps the role's tasks at once on one executor; 0 leaves that to the executor.
	Slots int
	// Clone has patterns of the workspace URLs that the role may clone.
	Clone []string
	// Command is the program and its arguments, for the Command and Worker kinds.
	Command []string
	// Models are keys of File.Models, which the role's scripts or program call through the gateway.
	Models []string
	// Agent is set for the Agent kind.
	Agent *AgentSpec
	// CLI is set for the CLI kind.
	CLI *CLISpec
	// Secrets name the variables whose values are masked, besides those that are secret by their names.
	Secrets []string
	// Sandbox says whether the role's processes are confined. By default an agent's
	// shell is, and so is a script that reviews an agent's work. Others are not.
	Sandbox Sandbox
	// Writable are the folders that confined processes may change, besides their
	// working directory and their own. Readable are private paths that they may read.
	Writable, Readable []string
	// Network is what confined processes reach. Nil is the kind's default: all for CLI, and otherwise nothing.
	Network *Network
}

// Network is what confined processes reach, besides a loopback of their own.
type Network struct {
	// Open leaves them the executor's network.
	Open bool
	// Hosts are patterns, as in WebSpec's Allow.
	Hosts []string
}

// Sandbox is a way to confine processes. The zero value is the kind's default.
type Sandbox string

// The ways to confine processes.
const (
	Landlock  Sandbox = "landlock"
	NoSandbox Sandbox = "none"
)

// AgentSpec configures a role of the Agent kind.
type AgentSpec struct {
	// Models are keys of File.Models: the model to use, and then any fallbacks.
	// With none, it is the one that ROSTRUM_MODEL names.
	Models       []string
	Instructions string
	// Tools are groups of tools.
	Tools []string
	// Approve names the tools whose calls a person approves first. Groups have
	// been spelt out, and a final * stands for any ending.
	Approve []string
	// Delegate lists the roles that it may hand work to.
	Delegate []string
	MCP      map[string]MCPServer
	// MaxTurns and MaxToolCalls are 0 for the defaults.
	MaxTurns, MaxToolCalls int
	// MaxMCPTools is how many MCP tools are sent to the model at once, or 0 for the default.
	MaxMCPTools int
	Shell       ShellSpec
	// Skills are folders of skills, besides .agents/skills.
	Skills     []string
	Web        WebSpec
	Code       CodeSpec
	Memory     MemorySpec
	Guardrails []Guardrail
}

// ShellSpec configures an agent's shell tool.
type ShellSpec struct {
	Timeout time.Duration
	// Env names further variables to pass on, and Allow and Deny name programs.
	Env, Allow, Deny []string
}

// MCPServer has either a Command or a URL. In the values of Env and Headers,
// ${NAME} stands for a variable of the executor's.
type MCPServer struct {
	Command []string
	Env     map[string]string
	URL     string
	Headers map[string]string
	// Allow, unless empty, lists the only tools to offer.
	Allow   []string
	Timeout time.Duration
}

// Builtin returns the roles that need no roles file, in a new map.
func Builtin() map[string]Role {
	return map[string]Role{
		"shell": {Kind: Shell},
		"agent": {Kind: Agent, Agent: &AgentSpec{Tools: defaultTools()}},
		"echo":  {Kind: Echo},
	}
}

// CheckName refuses a role name that is not safe as a token of a NATS subject.
func CheckName(name string) error {
	if name == "" {
		return errors.New("a role name can't be empty")
	}
	unsafe := func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') && c != '_' && c != '-' }
	if len(name) > 64 || strings.ContainsFunc(name, unsafe) {
		advice := ""
		if fixed := strings.ToLower(strings.Join(strings.Fields(name), "-")); fixed != "" && len(fixed) <= 64 && !strings.ContainsFunc(fixed, unsafe) {
			advice = ", such as " + fixed
		} else if document.HasCurly(name) {
			advice = "; " + document.CurlyAdvice
		}
		return fmt.Errorf("the role name %s must be 1 to 64 lower-case letters, digits, _ or -%s", document.Quote(name), advice)
	}
	return nil
}
