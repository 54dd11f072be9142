package plan

import (
	"cmp"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/roles"
)

func (p *parser) readStep(n *document.Node, id string, position int) *Step {
	s := &Step{ID: id}
	p.readFields(n, s, position)
	p.checkWork(n, "step")
	p.checkChild(n, s)
	if s.Approval && n.Get("ask") == nil {
		p.Fault(n.Get("approval"), "approval needs ask, with the question to put to a person")
	} else if s.Approval && s.Output != nil {
		p.Fault(n.Get("output"), "an approval's output is always true, so it takes no output schema")
	}
	for _, key := range [...]string{"parallel", "tolerate"} {
		if value := n.Get(key); !value.Unset() && n.Get("for_each") == nil {
			p.Fault(value, "%s is about the items of for_each, which this step doesn't have", key)
		}
	}
	switch s.Kind {
	case KindAsk:
		// All that can time out here is the wait for the answer.
		if !n.Get("timeout").Unset() {
			s.Questions.Timeout = cmp.Or(s.Questions.Timeout, s.Timeout)
		}
		s.Timeout, s.IdleTimeout, s.OnLost, s.Retries = 0, 0, Retry, 0
	case KindSleep, KindWait:
		p.checkWaiting(n, s)
		s.Questions = Questions{}
	case KindRole, KindScript, KindPlan, KindGenerated:
	}
	// Settings that can't apply aren't stored, so they get the values that Load gives them.
	if len(s.Reviews) == 0 {
		s.MaxReworks, s.OnRejected = defaultMaxReworks, Fail
	}
	if !s.usesBackoff() {
		s.Backoff = defaultBackoff
	}
	return s
}

func (s *Step) usesBackoff() bool { return s.Retries > 0 || len(s.Reviews) > 0 }

// readFields reads the fields of a step, without checking that they go together.
func (p *parser) readFields(n *document.Node, s *Step, position int) {
	// for_each comes first because checking it gives item its type.
	s.ForEach = p.singleTemplate(n.Get("for_each"), templateField{field: "for_each", step: position, want: listType})
	s.If = p.singleTemplate(n.Get("if"), templateField{field: "if", step: position, want: boolType})
	s.Work = p.readWork(n, position)
	s.Plan, s.Generated = p.readChild(n.Get("plan"), position)
	s.Sleep, s.Wait = p.readSleep(n.Get("sleep"), position), p.readWait(n.Get("wait"))
	s.setKind()
	s.Concurrency = p.readConcurrency(n.Get("concurrency"), templateField{step: position})
	s.AllowRoles = p.readAllowRoles(n.Get("allow_roles"))
	timeout := defaultTimeout
	if s.Kind.HasChild() || s.Kind == KindSleep || s.Kind == KindWait {
		timeout = 0
	}
	if input := n.Get("input"); !input.Unset() {
		at := templateField{field: "input", step: position}
		if s.Kind.HasChild() && isExpression(input) {
			at.want = objectType
		}
		s.Input = p.valueTemplate(input, at)
	}
	s.Output = p.readSchema(n.Get("output"), "output")
	s.Approval = p.Bool(n.Get("approval"), "approval")
	s.Always = p.Bool(n.Get("always"), "always")
	s.Parallel = p.Count(n.Get("parallel"), "parallel", 1, 0)
	s.Tolerate = p.Count(n.Get("tolerate"), "tolerate", 0, 0)
	s.Retries = p.Count(n.Get("retries"), "retries", 0, 0)
	s.Backoff = p.readBackoff(n.Get("backoff"))
	s.Timeout = p.timeout(n.Get("timeout"), "timeout", timeout)
	s.IdleTimeout = p.timeout(n.Get("idle_timeout"), "idle_timeout", 0)
	s.OnLost = p.policy(n.Get("on_lost"), "on_lost", Retry, Ask, Fail)
	s.OnRejected = p.policy(n.Get("on_rejected"), "on_rejected", Fail, Ask)
	s.Acceptance = p.lines(n.Get("acceptance"), "an entry of acceptance")
	s.MaxReworks = p.Count(n.Get("max_reworks"), "max_reworks", 0, defaultMaxReworks)
	s.Questions = p.readQuestions(n.Get("questions"))
	s.Milestone = p.shortText(n.Get("milestone"), "milestone", maxMilestone)
	p.readReviews(n.Get("reviews"), s, position)
}

func (p *parser) readWork(n *document.Node, position int) Work {
	w := Work{
		Run:    p.readScript(n.Get("run")),
		Env:    p.readEnv(n.Get("env"), position),
		Prompt: p.textTemplate(n.Get("prompt"), templateField{field: "prompt", step: position}),
		Ask:    p.textTemplate(n.Get("ask"), templateField{field: "ask", step: position}),
	}
	switch role := n.Get("role"); {
	case !role.Unset():
		w.Role = p.readRole(role, "role")
	case w.Run != "":
		w.Role = "shell"
	case w.Prompt != nil:
		w.Role = "agent"
	}
	return w
}

func (p *parser) readRole(n *document.Node, name string) string {
	role := p.Exact(n, name)
	if err := roles.CheckName(role); err != nil && n.Kind < document.List && !n.CurlyQuoted() {
		p.Fault(n, "%v", err)
	}
	return role
}

// checkWork checks that the work fields of a step or review go together.
func (p *parser) checkWork(n *document.Node, noun string) {
	choices := []string{"run", "prompt", "ask"}
	if noun == "step" {
		choices = workKeys
	}
	chosen := ""
	for key := range n.Pairs() {
		if !slices.Contains(choices, key.Text) {
			continue
		}
		if chosen != "" {
			p.Fault(key, "a %s has at most one of %s, but this has %s and %s; split it in two", noun, strings.Join(choices, ", "), chosen, key.Text)
		}
		chosen = key.Text
	}
	role, env := n.Get("role"), n.Get("env")
	if chosen == "" && role.Unset() {
		p.Fault(n, "nothing to do; give the %s %s or role", noun, strings.Join(choices, ", "))
	}
	if chosen == "ask" && !role.Unset() {
		p.Fault(role, "ask goes to a person, so it takes no role; use prompt to give a role the work")
	}
	if !env.Unset() && n.Get("run") == nil {
		p.Fault(env, "env is allowed only with run; pass data to other work in input or prompt")
	}
}

func (p *parser) readScript(n *document.Node) string {
	if n == nil {
		return ""
	}
	script := p.Exact(n, "run")
	if n.Kind < document.List && strings.TrimSpace(script) == "" {
		p.Fault(n, "run is empty; give it a script")
	}
	if strings.ContainsRune(script, 0) {
		p.Fault(n, "run can't hold a NUL character")
	}
	if !strings.Contains(script, expressionStart) {
		return script
	}
	pieces, err := splitExpressions(script)
	if err != nil || slices.ContainsFunc(pieces, piece.isExpression) {
		p.Fault(n, `an expression can't stand in run, where data would become shell code; `+
			`pass it through env, as in env: {NAME: "${{ … }}"}, and use "$NAME" in the script (write $${{ for a literal ${{)`)
		return script
	}
	return pieces[0].text
}

func (p *parser) readEnv(n *document.Node, position int) map[string]*Template {
	if !p.Map(n, "env") || len(n.Items) == 0 {
		return nil
	}
	env := make(map[string]*Template, len(n.Items)/2)
	for key, value := range n.Pairs() {
		name := key.Text
		if !document.IsVariable(name) {
			p.Fault(key, "the env name %s must be letters, digits and _, and not start with a digit", document.Quote(name))
		} else if strings.HasPrefix(name, "ROSTRUM_") {
			p.Fault(key, "env can't set %s: names that start with ROSTRUM_ are reserved", document.Quote(name))
		}
		written := *value
		if value.Kind < document.List {
			// As written, so that a version such as 1.10 keeps its zero.
			written.Kind, written.Plain = document.String, false
			if strings.ContainsRune(p.Exact(value, "the value"), 0) {
				p.Fault(value, "an env value can't hold a NUL character")
			}
		}
		env[name] = p.valueTemplate(&written, templateField{field: "env", step: position})
	}
	return env
}

func (p *parser) readBackoff(n *document.Node) *Backoff {
	if n.Unset() {
		return defaultBackoff
	}
	if n.Kind != document.Map {
		p.Fault(n, "backoff must be a map such as {initial: 1s, max: 1m}, not %s", document.Describe(n))
		return defaultBackoff
	}
	p.Fields(n, "backoff", backoffKeys)
	b := &Backoff{Initial: p.duration(n.Get("initial"), "backoff.initial", -1), Max: p.duration(n.Get("max"), "backoff.max", -1)}
	// A bound that is left out takes its default, unless that would cross the other bound.
	if b.Max < 0 {
		b.Max = max(defaultBackoff.Max, b.Initial)
	}
	if b.Initial < 0 {
		b.Initial = min(defaultBackoff.Initial, b.Max)
	}
	if b.Initial > b.Max {
		p.Fault(n, "backoff.initial (%v) is longer than backoff.max (%v)", b.Initial, b.Max)
	}
	return b
}

func (p *parser) readQuestions(n *document.Node) Questions {
	p.Fields(n, "questions", questionKeys)
	q := Questions{
		Max:     p.Count(n.Get("max"), "questions.max", 0, defaultMaxQuestions),
		Timeout: p.timeout(n.Get("timeout"), "questions.timeout", 0),
	}
	if role := n.Get("role"); !role.Unset() && role.Text != "none" {
		q.Role = p.readRole(role, "questions.role")
	}
	return q
}

// policy reads one of choices, the first of which is the default.
func (p *parser) policy(n *document.Node, name string, choices ...Policy) Policy {
	if n.Unset() {
		return choices[0]
	}
	if i := slices.Index(choices, Policy(n.Text)); i >= 0 {
		return choices[i]
	}
	words := mapSlice(choices, func(choice Policy) string { return string(choice) })
	p.Fault(n, "%s must be one of %s, not %s%s", name, strings.Join(words, ", "), document.Describe(n), p.Suggest(n.Text, words))
	return choices[0]
}

// lines reads one line of text, or a list of them.
func (p *parser) lines(n *document.Node, name string) []string {
	var lines []string
	entries := document.OneOrMore(n)
	for i := range entries {
		if line := p.Text(&entries[i], name); line != "" {
			lines = append(lines, line)
		}
	}
	return lines
}

func (p *parser) readReviews(list *document.Node, s *Step, position int) {
	entries := p.List(list, "reviews")
	if len(entries) == 0 {
		return
	}
	var (
		ids   []string
		nodes []*document.Node
		index = map[string]int{}
	)
	for i := range entries {
		n := &entries[i]
		if n.Kind != document.Map {
			p.Fault(n, "a review must be a map such as {id: tests, run: make test}, not %s", document.Describe(n))
			continue
		}
		r := p.readReview(n, s, position)
		if first, taken := index[r.ID]; taken {
			p.Fault(n, "duplicate review id %s, already used on line %d", document.Quote(r.ID), nodes[first].Line())
		} else if r.ID != "" {
			index[r.ID] = len(ids)
		}
		s.Reviews = append(s.Reviews, r)
		ids = append(ids, r.ID)
		nodes = append(nodes, n)
	}
	needs := make([][]int, len(nodes))
	for i, n := range nodes {
		s.Reviews[i].Needs, needs[i] = p.resolve(document.OneOrMore(n.Get("needs")), "review of this step", index, ids)
	}
	if slices.ContainsFunc(needs, func(list []int) bool { return len(list) > 0 }) {
		p.buildGraph(needs, "reviews", ids, func(i int) *document.Node { return nodes[i] })
	}
}

func (p *parser) readReview(n *document.Node, s *Step, position int) *Review {
	p.Fields(n, "a review", reviewKeys)
	p.checkWork(n, "review")
	id, _ := p.readID(n, "review")
	r := &Review{
		ID:        id,
		Work:      p.readWork(n, position),
		Checklist: p.lines(n.Get("checklist"), "an entry of checklist"),
		Retries:   p.Count(n.Get("retries"), "retries", 0, defaultReviewRetries),
	}
	r.setKind()
	var timeout Duration
	if r.Kind.HasRole() {
		timeout = cmp.Or(s.Timeout, defaultTimeout)
	}
	r.Timeout = p.timeout(n.Get("timeout"), "timeout", timeout)
	return r
}
