// Package draft has a model write a plan, and repair it until it is valid. It
// runs nothing.
package draft

import (
	"context"
	_ "embed" // for the guide
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/executor"
	"example.com/rostrum/plan"
)

// Guide teaches a model the plan format.
//
//go:embed guide.md
var Guide string

// maxRepairs is how many times a faulty plan goes back to the model.
const maxRepairs = 3

const instructions = `You write plans for Rostrum, which a person reads and then runs. Don't do the work yourself.
Write the simplest plan that meets the goal, with independent work side by side. Make inputs of what the goal leaves open.
Put an approval before anything that can't be undone. Reply with the plan alone, as YAML.`

// ErrInvalid says that the model's last repair still had faults.
var ErrInvalid = errors.New("the model wrote no valid plan")

// Request is what to plan for.
type Request struct {
	Goal string
	// Roles are the only ones that the plan may use.
	Roles Roles
	// Repairing, if set, is called with the faults in each plan that is sent back.
	Repairing func(faults string)
}

// Write returns a valid plan as YAML. It gives writer its instructions, and
// leaves it otherwise as it is.
func Write(ctx context.Context, writer agent.Agent, req Request) (string, error) {
	var source string
	repairs := 0
	sendBackIfFaulty := func(_ context.Context, out *agent.Output) error {
		source = extract(out.Text)
		fault := check(source, req.Roles)
		switch {
		case fault == nil:
			return nil
		case repairs == maxRepairs:
			return fmt.Errorf("%w in %d tries; the last had these faults:\n%s", ErrInvalid, repairs+1, fault.Error())
		}
		repairs++
		if req.Repairing != nil {
			req.Repairing(fault.Error())
		}
		out.SendBack = "That plan has faults:\n" + fault.Error() + "\n\nSend the whole plan again, corrected."
		return nil
	}
	writer.Instructions = instructions + "\n\n" + Guide
	writer.Capabilities = []agent.Capability{func(context.Context, *agent.Session) (agent.Kit, error) {
		return agent.Kit{BeforeOutput: sendBackIfFaulty}, nil
	}}
	task := new(executor.Task[json.RawMessage])
	task.Goal, task.Prompt = req.Goal, "Write a plan for the goal. "+req.Roles.describe()
	if _, err := writer.Handle(ctx, task); err != nil {
		return "", err
	}
	return source, nil
}

func check(source string, roles Roles) error {
	p, err := plan.Parse("plan", []byte(source))
	if err != nil {
		return err
	}
	if len(p.Steps) == 0 {
		return errors.New("the plan has no steps")
	}
	if faults := roles.check(p); len(faults) > 0 {
		return errors.New(strings.Join(faults, "\n"))
	}
	return nil
}
