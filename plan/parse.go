package plan

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/rostrum/dag"
	"example.com/rostrum/internal/base/document"
)

const (
	maxID        = 200
	maxName      = 200
	maxMilestone = 4096
	maxTokens    = 1<<53 - 1 // exact in any reader of JSON
)

// parser reads a plan in two passes: every field, and then what refers to other
// steps, which may come later in the file. It builds what it can of a faulty
// plan, so that one fault doesn't hide another.
type parser struct {
	*document.Reader
	plan     *Plan
	defaults []defaultField
	copied   int // bytes of defaults given to steps, in the whole file
	depth    int // how many plans this one is inside
	isChild  bool
	schemas  schemaSet

	// ids, sources and needs run parallel to plan.Steps.
	ids     []string
	sources []stepSource
	needs   [][]int

	unchecked []uncheckedExpression
}

// stepSource is where a step is in the file.
type stepSource struct {
	id    *document.Node
	needs []document.Node
}

// Parse reads and checks a plan in YAML or JSON, UTF-8 or UTF-16. The error is
// a Faults, with all that is wrong; file is the name that they give.
func Parse(file string, src []byte) (*Plan, error) { return parseFile(file, src, false) }

// ParseChild is Parse for a plan that a step has generated. As in any child, labels, priority
// and on are ignored, and concurrency.cancel is a fault.
func ParseChild(file string, src []byte) (*Plan, error) { return parseFile(file, src, true) }

func parseFile(file string, src []byte, isChild bool) (*Plan, error) {
	r, root := document.Read(file, src)
	if root == nil {
		return nil, r.Err()
	}
	p := &parser{Reader: r, plan: &Plan{}, isChild: isChild, schemas: schemaSet{}}
	if root.Kind != document.Map {
		p.Fault(root, "a plan is a map with its steps under `steps:`, not %s", document.Describe(root))
		return nil, r.Err()
	}
	p.Fields(root, "the plan", planKeys)
	p.parse(root)
	if r.Err() == nil {
		p.trySchedules(root.Get("on").Get("schedule"))
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	return p.plan, nil
}

func (p *parser) parse(root *document.Node) {
	p.readPlan(root)
	p.resolveNeeds()
	p.checkExpressions()
	p.plan.setTemplateOwners()
	p.Subject = document.Subject{}
	p.plan.graph = p.buildGraph(p.needs, "steps", p.ids, func(i int) *document.Node { return p.sources[i].id })
}

func (p *parser) readPlan(root *document.Node) {
	p.plan.Name = p.shortText(root.Get("name"), "name", maxName)
	p.plan.Description = p.Text(root.Get("description"), "description")
	p.readHeading(root)
	p.plan.FailFast = p.Bool(root.Get("fail_fast"), "fail_fast")
	p.plan.Workspace = p.readWorkspace(root.Get("workspace"))
	if n := root.Get("output"); !n.Unset() {
		p.plan.Output = p.valueTemplate(n, templateField{field: "the plan's output", step: noStep})
	}
	limits := root.Get("limits")
	if p.Fields(limits, "limits", limitKeys) {
		p.plan.Limits = Limits{
			Parallel: p.Count(limits.Get("parallel"), "limits.parallel", 1, 0),
			Steps:    p.Count(limits.Get("steps"), "limits.steps", 1, 0),
			Timeout:  p.timeout(limits.Get("timeout"), "limits.timeout", 0),
			Tokens:   p.readTokens(limits.Get("tokens")),
			USD:      p.positive(limits.Get("usd"), "limits.usd"),
		}
	}
	p.readInputs(root.Get("inputs"))
	p.readTriggers(root)
	p.readDefaults(root.Get("defaults"))

	if root.Get("steps") == nil {
		p.Fault(root, "steps is missing; a plan lists its work under `steps:`")
	}
	steps := p.List(root.Get("steps"), "steps")
	if len(steps) > MaxSteps {
		p.Fault(&steps[MaxSteps], "the plan has %d steps, more than the limit of 200,000", len(steps))
		p.unchecked = nil
		return
	}
	if limit := p.plan.Limits.Steps; limit > 0 && len(steps) > limit {
		p.Fault(limits.Get("steps"), "the plan has %d steps, more than its limits.steps of %d", len(steps), limit)
	}
	p.readSteps(steps)
}

// positive reads a number above zero, or gives 0.
func (p *parser) positive(n *document.Node, name string) float64 {
	if n.Unset() {
		return 0
	}
	if n.Kind != document.Number {
		p.Fault(n, "%s must be a plain number, without quotes, a unit or separators, not %s", name, document.Describe(n))
		return 0
	}
	number, _ := document.JSONNumber(n.Text) // 0, if there is none
	amount, err := strconv.ParseFloat(number, 64)
	if err != nil || amount <= 0 {
		p.Fault(n, "%s must be a finite number above zero, not %s; leave it out for no limit", name, document.Describe(n))
		return 0
	}
	return amount
}

func (p *parser) readTokens(n *document.Node) int64 {
	tokens := p.positive(n, "limits.tokens")
	if tokens != math.Trunc(tokens) || tokens > maxTokens {
		p.Fault(n, "limits.tokens must be a whole number, at most %d, not %s", int64(maxTokens), document.Describe(n))
		return 0
	}
	return int64(tokens)
}

func (p *parser) readSteps(steps []document.Node) {
	p.plan.index = make(map[string]int, len(steps))
	p.plan.Steps = make([]*Step, 0, len(steps))
	p.sources = make([]stepSource, 0, len(steps))
	p.ids = make([]string, 0, len(steps))
	for i := range steps {
		if p.copied > MaxBytes {
			// What is left would only add faults for its missing defaults.
			p.plan.Steps, p.sources, p.unchecked = nil, nil, nil
			return
		}
		n := &steps[i]
		p.Subject = document.Subject{}
		if n.Kind != document.Map {
			p.Fault(n, "a step must be a map such as {id: build, run: make}, not %s", document.Describe(n))
			continue
		}
		id, where := p.readID(n, "step")
		if first, taken := p.plan.index[id]; taken {
			p.Fault(where, "duplicate step id %s, already used on line %d", document.Quote(id), p.sources[first].id.Line())
		} else if id != "" {
			p.plan.index[id] = len(p.ids)
		}
		p.Subject = document.Subject{Kind: "step", Name: id}
		p.Fields(n, "a step", stepKeys)
		f := p.withDefaults(n, id)
		p.plan.Steps = append(p.plan.Steps, p.readStep(f, id, len(p.ids)))
		p.sources = append(p.sources, stepSource{id: where, needs: document.OneOrMore(f.Get("needs"))})
		p.ids = append(p.ids, id)
	}
}

// readID returns the id of a step or review, and the node that stands for it in faults.
func (p *parser) readID(owner *document.Node, noun string) (string, *document.Node) {
	n := owner.Get("id")
	if n.Unset() {
		p.Fault(owner, "this %s has no id; add one, such as id: first", noun)
		return "", owner
	}
	id := p.Exact(n, "id")
	// The joiners are invisible, but some scripts and emoji are spelled with them.
	unprintable := func(c rune) bool { return !unicode.IsGraphic(c) && c != '\u200c' && c != '\u200d' }
	switch {
	case n.Kind >= document.List:
	case id == "" || utf8.RuneCountInString(id) > maxID:
		p.Fault(n, "an id must be 1 to %d characters, not %d", maxID, utf8.RuneCountInString(id))
	case strings.ContainsAny(id, "[]"):
		p.Fault(n, "the id %s can't contain [ or ], which number the items of for_each", document.Quote(id))
	case strings.ContainsFunc(id, unprintable):
		p.Fault(n, "the id %s must have only printable characters", document.Quote(id))
	}
	return id, n
}

func (p *parser) shortText(n *document.Node, name string, limit int) string {
	text := p.Text(n, name)
	if count := utf8.RuneCountInString(text); count > limit {
		p.Fault(n, "%s has %d characters, more than the limit of %d", name, count, limit)
	}
	return text
}

func (p *parser) resolveNeeds() {
	p.needs = make([][]int, len(p.sources))
	for i, s := range p.plan.Steps {
		p.Subject = document.Subject{Kind: "step", Name: s.ID}
		s.Needs, p.needs[i] = p.resolve(p.sources[i].needs, "step", p.plan.index, p.ids)
	}
}

// resolve looks up the entries of a needs list, and drops repeats.
func (p *parser) resolve(entries []document.Node, noun string, index map[string]int, ids []string) (names []string, positions []int) {
	if len(entries) == 0 {
		return nil, nil
	}
	names, positions = make([]string, 0, len(entries)), make([]int, 0, len(entries))
	seen := map[int]bool{}
	for i := range entries {
		n := &entries[i]
		need, known := index[n.Text]
		switch {
		case n.Unset() || n.Kind >= document.List:
			p.Fault(n, "needs takes an id or a list of ids, not %s", document.Describe(n))
		case !known:
			p.Fault(n, "needs %s, but no %s has that id%s", document.Quote(n.Text), noun, p.adviseNeed(n.Text, ids))
		case !seen[need]:
			seen[need] = true
			names = append(names, ids[need])
			positions = append(positions, need)
		}
	}
	return names, positions
}

func (p *parser) adviseNeed(id string, ids []string) string {
	if document.HasCurly(id) {
		return "; " + document.CurlyAdvice
	}
	advice := p.Suggest(id, ids)
	// The nearest id to "build, c" is "build", and taking that would drop a need.
	several := strings.FieldsFunc(id, func(c rune) bool { return c == ',' || c == ' ' })
	if len(several) > 1 && (advice == "" || strings.Contains(advice, document.Quote(several[0])) || strings.Contains(advice, document.Quote(several[len(several)-1]))) {
		return "; write several as a list, such as [a, b]"
	}
	return advice
}

// buildGraph builds the graph of steps or reviews, with a fault for each cycle.
func (p *parser) buildGraph(needs [][]int, noun string, ids []string, where func(int) *document.Node) *dag.Graph {
	g, err := dag.New(needs)
	cycles, ok := errors.AsType[*dag.CycleError](err)
	if !ok {
		if err != nil {
			p.Fault(nil, "%v", err)
		}
		return g
	}
	const shown = 12
	for _, cycle := range cycles.Cycles {
		first := document.Quote(ids[cycle[0]])
		if len(cycle) == 1 {
			p.Fault(where(cycle[0]), "dependency cycle: %s needs itself, so it could never start", first)
			continue
		}
		names := mapSlice(cycle[:min(len(cycle), shown)], func(i int) string { return document.Quote(ids[i]) })
		if len(cycle) > shown {
			names = slices.Replace(names, shown-1, shown, "("+strconv.Itoa(len(cycle)-shown+1)+" more)")
		}
		path := fmt.Sprint(strings.Join(names, " needs "), " needs ", first)
		p.Fault(where(cycle[0]), "dependency cycle: %s; these %s could never start, so remove one of the links", path, noun)
	}
	return nil
}

func (p *parser) readWorkspace(n *document.Node) *Workspace {
	if p.depth == 0 && !n.Unset() && n.Kind < document.List {
		p.Fault(n, "workspace must be a map such as {path: .} or {url: URL}, not %s", document.Describe(n))
		return nil
	}
	if p.depth > 0 || !p.Fields(n, "workspace", workspaceKeys) {
		return nil
	}
	field := func(name string) string {
		text := p.Exact(n.Get(name), "workspace."+name)
		if strings.Contains(text, "${{") {
			p.Fault(n.Get(name), "workspace.%s can't hold an expression", name)
		}
		return text
	}
	w := &Workspace{Path: field("path"), URL: field("url"), Ref: field("ref")}
	switch {
	case (w.Path == "") == (w.URL == ""):
		p.Fault(n, "workspace needs either a path or a url")
	case w.Path != "" && w.Ref != "":
		p.Fault(n.Get("ref"), "workspace.ref goes with a url; a path is taken as it is")
	case strings.HasPrefix(w.URL, "-") || strings.HasPrefix(w.Ref, "-"):
		p.Fault(n, "a workspace's url and ref can't start with a dash")
	}
	return w
}
