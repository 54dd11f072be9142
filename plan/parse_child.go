package plan

import (
	"cmp"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
)

// isExpression reports whether n is exactly one expression. A malformed
// one counts too, since it gets a fault of its own.
func isExpression(n *document.Node) bool {
	pieces, err := splitExpressions(n.Text)
	return err != nil || len(pieces) == 1 && pieces[0].expression
}

// readChild reads a step's plan field. Both results are nil if it is absent or unusable.
func (p *parser) readChild(n *document.Node, position int) (*Plan, *Template) {
	if n == nil {
		return nil, nil
	}
	if p.depth >= MaxDepth {
		p.Fault(n, "plans are nested more than the limit of %d deep", MaxDepth)
		return nil, nil
	}
	if n.Kind == document.Map {
		subject := p.Subject
		p.Fields(n, "a child plan", childKeys)
		child := &parser{Reader: p.Reader, plan: &Plan{}, copied: p.copied, schemas: p.schemas, depth: p.depth + 1, isChild: true}
		child.parse(n)
		p.Subject = subject
		p.copied = child.copied
		return child.plan, nil
	}
	// Space is dropped because a block scalar always ends with a newline.
	trimmed := *n
	trimmed.Text = strings.TrimSpace(n.Text)
	switch {
	case isExpression(&trimmed):
		return nil, p.valueTemplate(&trimmed, templateField{field: "plan", step: position, want: objectType})
	case n.CurlyQuoted():
		p.Exact(n, "plan")
	default:
		p.Fault(n, "plan must be a map with its steps under `steps:`, or exactly one expression that gives a plan, not %s", document.Describe(n))
	}
	return nil, nil
}

func (p *parser) readAllowRoles(n *document.Node) []string {
	if n.Unset() {
		return nil
	}
	entries := document.OneOrMore(n)
	allowed := make([]string, len(entries))
	for i := range entries {
		allowed[i] = p.readRole(&entries[i], "an entry of allow_roles")
	}
	slices.Sort(allowed)
	return slices.Compact(allowed)
}

// checkChild checks that a step's other fields go with its plan field, or with the lack of one.
func (p *parser) checkChild(n *document.Node, s *Step) {
	allow := n.Get("allow_roles")
	if n.Get("plan") == nil {
		if !allow.Unset() {
			p.Fault(allow, "allow_roles is about the child of plan, which this step doesn't have")
		}
		return
	}
	for _, key := range [...]string{"role", "idle_timeout", "on_lost"} {
		if value := n.Get(key); !value.Unset() {
			p.Fault(value, "no executor runs a plan step, so it takes no %s; set that on the child's steps", key)
		}
	}
	if s.Kind == KindGenerated && s.AllowRoles == nil {
		p.Fault(n.Get("plan"), "a generated plan needs allow_roles, the roles that it may use, as in allow_roles: [agent]")
	}
	if s.Kind == KindPlan && s.AllowRoles != nil {
		for _, role := range s.Plan.Roles() {
			if _, allowed := slices.BinarySearch(s.AllowRoles, role); !allowed {
				p.Fault(allow, "the child uses the role %s, which is not in allow_roles", document.Quote(role))
			}
		}
	}
	switch input := n.Get("input"); {
	case input.Unset() || input.Kind == document.Map:
		if s.Kind == KindPlan {
			p.checkChildInput(n, s.Plan)
		}
	case !isExpression(input):
		p.Fault(input, "input must be a map of the child's inputs, or exactly one expression that gives one, not %s", document.Describe(input))
	}
}

// checkChildInput finds what Bind would refuse, as far as the step spells it out.
func (p *parser) checkChildInput(step *document.Node, child *Plan) {
	input, given := step.Get("input"), map[string]bool{}
	for key, value := range input.Pairs() {
		given[key.Text] = true
		s, declared := child.Inputs[key.Text]
		if !declared {
			p.Fault(key, "the child has no input %s%s", document.Quote(key.Text), p.adviseInput(key.Text, step))
		} else if literal := newTemplate(p.JSON(value)); literal.dynamic == nil {
			if err := s.Check(literal.source); err != nil {
				p.Fault(value, "the child's input %s doesn't fit its schema: %v", document.Quote(key.Text), err)
			}
		}
	}
	if input.Unset() {
		input = step
	}
	// From the file, since a faulty schema is dropped along with its default.
	for key, schema := range step.Get("plan").Get("inputs").Pairs() {
		if !given[key.Text] && schema.Get("default") == nil {
			p.Fault(input, "the child's input %s is required: it has no default, so give it a value under input", document.Quote(key.Text))
		}
	}
}

func (p *parser) adviseInput(name string, step *document.Node) string {
	const most = 100
	var names []string
	for key := range step.Get("plan").Get("inputs").Pairs() {
		names = append(names, key.Text)
		if len(names) == most {
			break
		}
	}
	return cmp.Or(p.Suggest(name, names), "; declare it under the child's inputs")
}
