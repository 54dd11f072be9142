package plan

import (
	"slices"
	"time"

	"example.com/rostrum/internal/base/document"
)

// What a step has when neither it nor the plan's defaults say otherwise.
const (
	defaultTimeout       = Duration(time.Hour)
	defaultMaxReworks    = 3
	defaultMaxQuestions  = 3
	defaultReviewRetries = 2
)

var defaultBackoff = &Backoff{Initial: Duration(time.Second), Max: Duration(time.Minute)}

// defaultField is an entry of the plan's defaults.
type defaultField struct {
	key, value *document.Node
	size       int
}

func (p *parser) readDefaults(n *document.Node) {
	if !p.Fields(n, "defaults", stepKeys) {
		return
	}
	for key, value := range n.Pairs() {
		if key.Text == "id" {
			p.Fault(key, "defaults can't set id; each step has its own")
		} else if slices.Contains(stepKeys.Known, key.Text) {
			p.defaults = append(p.defaults, defaultField{key, value, sizeOf(value)})
		}
	}
	// The fields that decide where others apply come first.
	rank := func(f defaultField) int {
		return slices.Index([]string{"for_each", "approval", "wait", "sleep", "plan", "ask", "prompt", "run"}, f.key.Text)
	}
	slices.SortStableFunc(p.defaults, func(a, b defaultField) int { return rank(b) - rank(a) })

	// The defaults are also read alone, so that a fault shows even in one that no step takes.
	unchecked := len(p.unchecked)
	p.readFields(n, &Step{}, noStep)
	p.unchecked = p.unchecked[:unchecked]
}

func sizeOf(n *document.Node) int {
	size := len(n.Text) + 1
	for i := range n.Items {
		size += sizeOf(&n.Items[i])
	}
	return size
}

// withDefaults returns a step's map with the defaults that suit it added. A key
// that the step sets, even to null, takes no default.
func (p *parser) withDefaults(step *document.Node, id string) *document.Node {
	if len(p.defaults) == 0 {
		return step
	}
	merged := *step
	merged.Items = slices.Clip(step.Items)
	for _, f := range p.defaults {
		if step.Get(f.key.Text) != nil || !defaultApplies(f, &merged, id) {
			continue
		}
		// Like an alias, a default can make a small file into an enormous plan.
		p.copied += f.size
		if p.copied > MaxBytes {
			p.Fault(f.key, "copied into each step, the defaults make the plan larger than the limit of 64 MiB")
			break
		}
		merged.Items = append(merged.Items, *f.key, *f.value)
	}
	return &merged
}

// defaultApplies reports whether a default makes sense for a step.
func defaultApplies(f defaultField, step *document.Node, id string) bool {
	has := func(key string) bool { return !step.Get(key).Unset() }
	if slices.Contains(workKeys, f.key.Text) {
		return !slices.ContainsFunc(workKeys, has) && (!has("role") || canDo(step.Get("role").Text, f.key.Text))
	}
	if (has("sleep") || has("wait")) && (notForWaiting[f.key.Text] != "" || f.key.Text == "output") {
		return false
	}
	switch f.key.Text {
	case "role":
		return !slices.ContainsFunc(rolelessKeys, has) && (!has("run") || canDo(f.value.Text, "run")) && (!has("prompt") || canDo(f.value.Text, "prompt"))
	case "env":
		return has("run")
	case "approval":
		return has("ask")
	case "allow_roles":
		return has("plan")
	case "parallel", "tolerate":
		return has("for_each")
	case "needs":
		return !slices.ContainsFunc(document.OneOrMore(f.value), func(need document.Node) bool { return need.Text == id })
	case "input", "timeout", "idle_timeout", "on_lost":
		// These are meant for one task, and a child is a whole run with inputs of its own.
		return !slices.ContainsFunc(rolelessKeys, has)
	case "output", "retries", "backoff", "acceptance", "reviews":
		return !has("ask")
	}
	return true
}

// canDo is false when a built-in role is known to be wrong for the work. What
// other roles can do is up to their executors.
func canDo(role, work string) bool {
	switch work {
	case "run":
		return role != "agent" && role != "echo"
	case "prompt":
		return role != "shell"
	}
	return false
}
