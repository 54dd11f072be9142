package backlog

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/roles"
)

// AgentX's own defaults.
const (
	agentXRetries = 3
	agentXRounds  = 5
)

// isAgentX tells an AgentX plan from a Rostrum plan, whose steps have no description, and
// from a Task Master file whose tags happen to have these names.
func isAgentX(root *document.Node) bool {
	named := func(key string) bool { n := root.Get(key); return !n.Unset() && n.Kind < document.List }
	steps := root.Get("steps")
	if !isList(steps) {
		return named("planId") && !isTaskMaster(root)
	}
	described := func(step document.Node) bool { return step.Get("description") != nil }
	return named("planId") || named("goal") || slices.ContainsFunc(steps.Items, described)
}

func (r reader) agentX(root *document.Node) *backlog {
	r.object(root, "the plan", "planId", "goal", "steps", "milestones", "successCriteria", "reviewConfig")
	b := &backlog{name: r.text(root, "planId"), goal: r.text(root, "goal"), criteria: r.lines(root, "successCriteria")}
	if root.Get("steps").Unset() {
		r.Fault(root, "the plan has no list of steps")
	}
	steps := r.objects(root.Get("steps"), "steps", "a step",
		"id", "description", "dependencies", "acceptanceCriteria", "assignedExecutorRole", "maxRetries")
	byID := map[string]*task{}
	for _, n := range steps {
		t := &task{
			prompt:       r.text(n, "description"),
			acceptance:   r.lines(n, "acceptanceCriteria"),
			dependencies: document.OneOrMore(n.Get("dependencies")),
			retries:      r.Count(n.Get("maxRetries"), "maxRetries", 0, agentXRetries),
			role:         r.executorRole(n, b),
		}
		t.id, t.at = r.id(n, "step")
		if t.prompt == "" {
			r.Fault(n, "step %s has no description, so there is nothing to ask for", document.Quote(t.id))
		}
		b.tasks, byID[t.id] = append(b.tasks, t), t
	}
	for _, n := range r.objects(root.Get("milestones"), "milestones", "a milestone", "afterStep", "description") {
		switch after := idOf(n.Get("afterStep")); {
		case after == "":
			r.Fault(n, "this milestone needs afterStep, with the id of a step")
		case byID[after] == nil:
			r.Fault(n.Get("afterStep"), "a milestone comes after %s, but no step has that id", document.Quote(after))
		default:
			text := cmp.Or(r.text(n, "description"), after+" is done")
			byID[after].milestones = append(byID[after].milestones, text)
		}
	}
	r.reviewConfig(root.Get("reviewConfig"), b)
	return b
}

// executorRole returns "" for the default. AgentX allows any text, so other
// names are respelled as a role's must be.
func (r reader) executorRole(step *document.Node, b *backlog) string {
	written := strings.TrimSpace(r.text(step, "assignedExecutorRole"))
	if written == "" || strings.EqualFold(written, "default") {
		return ""
	}
	if roles.CheckName(written) == nil {
		return written
	}
	isSeparator := func(c rune) bool { return c != '_' && (unicode.IsSpace(c) || unicode.IsPunct(c)) }
	role := strings.Join(strings.FieldsFunc(strings.ToLower(written), isSeparator), "-")
	if roles.CheckName(role) != nil {
		r.Fault(step.Get("assignedExecutorRole"), "%v", roles.CheckName(written))
	} else if note := fmt.Sprintf("The role %q is written as %s.", written, role); !slices.Contains(b.notes, note) {
		b.notes = append(b.notes, note)
	}
	return role
}

func (r reader) reviewConfig(config *document.Node, b *backlog) {
	if !config.Unset() {
		r.object(config, "reviewConfig", "passes", "maxTotalReviewRounds")
	}
	b.maxReworks = new(r.Count(config.Get("maxTotalReviewRounds"), "maxTotalReviewRounds", 0, agentXRounds))
	lines := map[string]int{}
	for _, n := range r.objects(config.Get("passes"), "passes", "a review pass", "id", "checklist") {
		id, at := r.id(n, "review pass")
		if line, taken := lines[id]; taken && id != "" {
			r.Fault(at, "duplicate review pass %s, already used on line %d", document.Quote(id), line)
		}
		lines[id] = at.Line()
		b.passes = append(b.passes, review{id: id, checklist: r.lines(n, "checklist")})
	}
}
