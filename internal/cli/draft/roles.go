package draft

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/plan"
	"example.com/rostrum/roles"
)

// Roles are those that a plan may use. One that is known only by its name has no Kind.
type Roles map[string]roles.Role

func (rs Roles) names() []string { return slices.Sorted(maps.Keys(rs)) }

// describe leaves out commands' arguments and servers' settings, which may hold secrets.
func (rs Roles) describe() string {
	text := "These are the only roles that it may use:"
	for _, name := range rs.names() {
		text += "\n- " + name + ": " + describeRole(rs[name])
	}
	return text
}

func describeRole(role roles.Role) string {
	switch role.Kind {
	case roles.Shell:
		return "runs `run` scripts"
	case roles.Echo:
		return "returns its `input` unchanged"
	case roles.Command, roles.Worker:
		return "a program that is given the step's `input` and `prompt`"
	case roles.CLI:
		return "a coding agent for `prompt` work"
	case roles.Agent:
		return describeAgent(role.Agent)
	}
	return "only its name is known; give it a `prompt` or an `input`"
}

func describeAgent(spec *roles.AgentSpec) string {
	tools := slices.Concat(spec.Tools, slices.Sorted(maps.Keys(spec.MCP)))
	text := "an agent for `prompt` work. Its tools: " + cmp.Or(strings.Join(tools, ", "), "none") + "."
	if instructions := strings.Join(strings.Fields(spec.Instructions), " "); instructions != "" {
		text += " Its instructions: " + document.Shorten(instructions, 600)
	}
	return text
}

// check lists the work in p that none of the roles would take.
func (rs Roles) check(p *plan.Plan) (faults []error) {
	known := func(who, name string) bool {
		_, ok := rs[name]
		if !ok && name != "" {
			faults = append(faults, fmt.Errorf("%s uses role %s, which is not on hand; the roles are %s", who, name, strings.Join(rs.names(), ", ")))
		}
		return ok
	}
	checkUse := func(who, name string, script bool) {
		switch kind := rs[name].Kind; {
		case !known(who, name), kind == "":
		case script && kind != roles.Shell:
			faults = append(faults, fmt.Errorf("%s has a run script, but role %s runs none", who, name))
		case !script && kind == roles.Shell:
			faults = append(faults, fmt.Errorf("%s has no run script, and role %s does nothing else", who, name))
		}
	}
	for _, step := range p.Steps {
		who := "step " + step.ID
		checkUse(who, step.Role, step.Kind == plan.KindScript)
		checkUse("questions.role of "+who, step.Questions.Role, false)
		for _, review := range step.Reviews {
			checkUse("review "+review.ID+" of "+who, review.Role, review.Kind == plan.KindScript)
		}
		for _, name := range step.AllowRoles {
			known("allow_roles of "+who, name)
		}
		switch step.Kind {
		case plan.KindPlan:
			faults = append(faults, rs.check(step.Plan)...)
		case plan.KindRole, plan.KindScript, plan.KindAsk, plan.KindGenerated, plan.KindSleep, plan.KindWait: // these name no other roles
		}
	}
	return faults
}
