// Package code lets a model call its other tools from a Starlark script, so that
// many calls cost one turn and only what the script prints fills its window.
//
// Each script runs in a new process of the program that imports this package.
// That process never reaches main: this package's init takes it over, so the
// init functions of other packages may run in it, with an empty environment.
package code

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/toolargs"
)

const (
	toolName = "run_code"
	// minMemoryMiB leaves a script some room beside the interpreter's own values.
	minMemoryMiB = 16
)

// What passes between a script and its executor is held in the executor's
// memory, and the results in the step's checkpoints too.
const (
	maxOutput    = 1 << 20
	maxArguments = 8 << 20
	maxTraffic   = 64 << 20
)

// Config limits each script. One that passes a limit is a failed call.
type Config struct {
	// Timeout is for the script's own work, without the time that its calls take.
	// The default is 30 seconds.
	Timeout time.Duration
	// Steps counts the interpreter's instructions. The default is 100 million.
	Steps int
	// MemoryMiB is for the script's values. The default is 256, and the least 16.
	MemoryMiB int
}

const description = `Run a Starlark script (a dialect of Python) that calls your other tools, to make many calls in one turn or to sift large results. Only what it prints comes back to you.
Each tool is a function of the same name (with _ for -) that takes keyword arguments and returns the result as a string: text = some_tool(path="a").
A call that fails stops the script. To go on instead: r = try_call("some_tool", path="a"), then r.ok and r.text.
It has def, if, for, while, comprehensions, % and .format, json.decode, json.encode and math. It has no import, try, class, f-strings, files, clock or network, and keeps nothing between scripts.`

// New returns the capability with run_code. A script's calls go through
// [agent.Session.Call], and so meet the same checks as the model's own.
func New(c Config) (agent.Capability, error) {
	c = Config{cmp.Or(c.Timeout, 30*time.Second), cmp.Or(c.Steps, 100_000_000), cmp.Or(c.MemoryMiB, 256)}
	switch {
	case c.Timeout < 0:
		return nil, fmt.Errorf("a script's Timeout must be positive, not %s", c.Timeout)
	case c.Steps < 0:
		return nil, fmt.Errorf("a script's Steps must be positive, not %d", c.Steps)
	case c.MemoryMiB < minMemoryMiB:
		return nil, fmt.Errorf("a script's MemoryMiB must be at least %d, not %d", minMemoryMiB, c.MemoryMiB)
	}
	return c.capability(maxTraffic), nil
}

func (c Config) capability(trafficLimit int) agent.Capability {
	return func(_ context.Context, s *agent.Session) (agent.Kit, error) {
		return agent.Kit{Tools: []agent.Tool{{
			Name: toolName, Description: description,
			Schema: json.RawMessage(`{"type":"object","required":["code"],"properties":{"code":{"type":"string","description":"The script"}}}`),
			// A script has no clock, chance or input but its calls' results. Run again,
			// it asks for the same calls, and the session answers those that it has made.
			Repeatable: true,
			Run: toolargs.Decode(func(ctx context.Context, arguments struct{ Code string }) (string, error) {
				return c.run(ctx, s, arguments.Code, trafficLimit)
			}),
		}}}, nil
	}
}

func (c Config) run(ctx context.Context, s *agent.Session, source string, trafficLimit int) (string, error) {
	script := job{Source: source, Steps: c.Steps, MemoryMiB: c.MemoryMiB}
	for _, tool := range s.Tools() {
		if tool.Name != toolName {
			script.Tools = append(script.Tools, tool.Name)
		}
	}
	p, err := start(ctx, c)
	if err != nil {
		return "", fmt.Errorf("the script's process could not be started: %w", err)
	}
	defer p.stop()

	var printed strings.Builder
	var calls, traffic int
	failed := func(err error) (string, error) {
		if calls > 0 {
			err = fmt.Errorf("%w\nThe calls that it had made (%d) are not undone", err, calls)
		}
		return strings.TrimSuffix(printed.String(), "\n"), err
	}
	for toScript := any(script); ; {
		e, err := p.exchange(toScript)
		toScript = nil
		switch {
		case err != nil:
			return failed(err)
		case e.Failure != "":
			return failed(errors.New(e.Failure))
		case e.Done:
			return printed.String(), nil
		case e.Tool == "":
			if printed.Len()+len(e.Printed) > maxOutput {
				printed.WriteString(e.Printed[:maxOutput-printed.Len()])
				return failed(fmt.Errorf("the script was stopped at the limit of %d MiB of output: print less", maxOutput>>20))
			}
			printed.WriteString(e.Printed)
		default:
			result, err := s.Call(ctx, e.Tool, e.Arguments)
			if err != nil {
				return "", err
			}
			calls++
			traffic += len(e.Arguments) + len(result.Text)
			if traffic > trafficLimit {
				return failed(fmt.Errorf("the script was stopped at the limit of %d MiB of arguments and results: do less in one script", trafficLimit>>20))
			}
			toScript = answer{Text: result.Text, Failed: result.Failed}
		}
	}
}
