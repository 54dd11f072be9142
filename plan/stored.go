package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/dag"
	"example.com/rostrum/internal/base/jsonv"
)

// storedPlan stays in ledgers for ever. A field that is left out means zero,
// never "the default", unless it has no effect on its step: a later release can
// then change a default without changing the runs that it replays.
type storedPlan struct {
	Name        string                     `json:"name,omitempty"`
	Description string                     `json:"description,omitempty"`
	Inputs      map[string]json.RawMessage `json:"inputs,omitempty"`
	Limits      Limits                     `json:"limits,omitzero"`
	FailFast    bool                       `json:"fail_fast,omitempty"`
	Workspace   *Workspace                 `json:"workspace,omitempty"`
	Steps       []storedStep               `json:"steps"`
	Output      json.RawMessage            `json:"output,omitempty"`
}

type storedWork struct {
	Role   string                     `json:"role,omitempty"`
	Run    string                     `json:"run,omitempty"`
	Env    map[string]json.RawMessage `json:"env,omitempty"`
	Prompt json.RawMessage            `json:"prompt,omitempty"`
	Ask    json.RawMessage            `json:"ask,omitempty"`
}

type storedStep struct {
	ID    string   `json:"id"`
	Needs []string `json:"needs,omitempty"`
	// Reads lists the steps, beyond Needs, that expressions name.
	Reads []string `json:"reads,omitempty"`
	storedWork
	Plan        *storedPlan     `json:"plan,omitempty"`
	Generated   json.RawMessage `json:"generated,omitempty"`
	AllowRoles  []string        `json:"allow_roles,omitzero"` // an empty list is kept
	Approval    bool            `json:"approval,omitempty"`
	Input       json.RawMessage `json:"input,omitempty"`
	Output      json.RawMessage `json:"output,omitempty"`
	If          json.RawMessage `json:"if,omitempty"`
	Always      bool            `json:"always,omitempty"`
	ForEach     json.RawMessage `json:"for_each,omitempty"`
	Parallel    int             `json:"parallel,omitempty"`
	Tolerate    int             `json:"tolerate,omitempty"`
	Retries     int             `json:"retries,omitempty"`
	Backoff     *Backoff        `json:"backoff,omitempty"`
	Timeout     Duration        `json:"timeout,omitempty"`
	IdleTimeout Duration        `json:"idle_timeout,omitempty"`
	OnLost      Policy          `json:"on_lost,omitempty"`
	Acceptance  []string        `json:"acceptance,omitempty"`
	Reviews     []storedReview  `json:"reviews,omitempty"`
	MaxReworks  int             `json:"max_reworks,omitempty"`
	OnRejected  Policy          `json:"on_rejected,omitempty"`
	Questions   Questions       `json:"questions,omitzero"`
	Milestone   string          `json:"milestone,omitempty"`
}

type storedReview struct {
	ID    string   `json:"id"`
	Needs []string `json:"needs,omitempty"`
	storedWork
	Checklist []string `json:"checklist,omitempty"`
	Retries   int      `json:"retries,omitempty"`
	Timeout   Duration `json:"timeout,omitempty"`
}

// Stored returns the plan as the ledger keeps it: compact JSON with the defaults
// filled in, the same bytes for every layout of the same plan. It is for Load,
// not Parse, and is encoded anew at each call.
func (p *Plan) Stored() json.RawMessage { return jsonv.Must(storePlan(p)) }

func storePlan(p *Plan) *storedPlan {
	stored := &storedPlan{
		Name: p.Name, Description: p.Description, Inputs: mapValues(p.Inputs, (*Schema).JSON), Limits: p.Limits,
		FailFast: p.FailFast, Workspace: p.Workspace, Steps: make([]storedStep, len(p.Steps)), Output: p.Output.stored(),
	}
	explicit := make([]int, len(p.Steps)) // for each step, 1 + the last step whose Needs named it
	for i, s := range p.Steps {
		stored.Steps[i] = storeStep(s)
		if len(p.graph.Needs(i)) == len(s.Needs) {
			continue
		}
		for _, id := range s.Needs {
			explicit[p.index[id]] = i + 1
		}
		for _, need := range p.graph.Needs(i) {
			if explicit[need] != i+1 {
				stored.Steps[i].Reads = append(stored.Steps[i].Reads, p.Steps[need].ID)
			}
		}
		slices.Sort(stored.Steps[i].Reads)
	}
	return stored
}

func storeStep(s *Step) storedStep {
	stored := storedStep{
		ID: s.ID, Needs: s.Needs,
		storedWork: storedWork{s.Role, s.Run, mapValues(s.Env, (*Template).stored), s.Prompt.stored(), s.Ask.stored()},
		Approval:   s.Approval, Input: s.Input.stored(), Output: s.Output.JSON(), If: s.If.stored(), Always: s.Always,
		ForEach: s.ForEach.stored(), Parallel: s.Parallel, Tolerate: s.Tolerate, Retries: s.Retries,
		Timeout: s.Timeout, IdleTimeout: s.IdleTimeout, Acceptance: s.Acceptance, Questions: s.Questions, Milestone: s.Milestone,
		Generated: s.Generated.stored(), AllowRoles: s.AllowRoles,
	}
	if s.Kind == KindPlan {
		stored.Plan = storePlan(s.Plan)
	}
	if s.Kind.HasRole() {
		stored.OnLost = s.OnLost
	}
	if s.usesBackoff() {
		stored.Backoff = &s.Backoff
	}
	if len(s.Reviews) > 0 {
		stored.MaxReworks, stored.OnRejected = s.MaxReworks, s.OnRejected
	}
	for _, r := range s.Reviews {
		stored.Reviews = append(stored.Reviews, storedReview{
			ID: r.ID, Needs: r.Needs,
			storedWork: storedWork{r.Role, r.Run, mapValues(r.Env, (*Template).stored), r.Prompt.stored(), r.Ask.stored()},
			Checklist:  r.Checklist, Retries: r.Retries, Timeout: r.Timeout,
		})
	}
	return stored
}

// Load is the inverse of Stored. It trusts that the plan was checked when it
// was parsed, and compiles expressions and schemas only as they are used. It
// refuses a field it doesn't know, rather than run a newer plan wrongly.
func Load(stored []byte) (*Plan, error) {
	var from storedPlan
	dec := json.NewDecoder(bytes.NewReader(stored))
	dec.DisallowUnknownFields()
	if err := dec.Decode(&from); err != nil {
		if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
			return nil, fmt.Errorf("stored plan: it has the field %s, which this build of Rostrum doesn't know: upgrade it", field)
		}
		return nil, fmt.Errorf("stored plan: %w", err)
	}
	p, err := loadPlan(&from, map[string]*Schema{})
	if err != nil {
		return nil, fmt.Errorf("stored plan: %w", err)
	}
	return p, nil
}

// LoadShared is Load, but the runs of one plan may get the same Plan, so nobody may change it.
func LoadShared(stored []byte) (*Plan, error) { return loadCached(string(stored)) }

var loadCached = cached(func(stored string) (*Plan, error) { return Load([]byte(stored)) })

func loadPlan(from *storedPlan, schemas map[string]*Schema) (*Plan, error) {
	var err error
	p := &Plan{
		Name: from.Name, Description: from.Description, Limits: from.Limits, FailFast: from.FailFast, Workspace: from.Workspace,
		Inputs: mapValues(from.Inputs, func(source json.RawMessage) *Schema { return sharedSchema(schemas, source) }),
		Steps:  make([]*Step, len(from.Steps)), Output: newTemplate(from.Output), index: make(map[string]int, len(from.Steps)),
	}
	for i := range from.Steps {
		p.Steps[i] = loadStep(&from.Steps[i], schemas)
		p.index[from.Steps[i].ID] = i
		if child := from.Steps[i].Plan; child != nil {
			if p.Steps[i].Plan, err = loadPlan(child, schemas); err != nil {
				return nil, fmt.Errorf("the child of step %q: %w", from.Steps[i].ID, err)
			}
		}
	}
	p.setTemplateOwners()
	needs := make([][]int, len(from.Steps))
	for i := range from.Steps {
		s := &from.Steps[i]
		needs[i] = make([]int, 0, len(s.Needs)+len(s.Reads))
		for _, id := range append(s.Reads, s.Needs...) {
			need, ok := p.index[id]
			if !ok {
				return nil, fmt.Errorf("step %q needs %q, which is not in it", s.ID, id)
			}
			needs[i] = append(needs[i], need)
		}
	}
	if p.graph, err = dag.New(needs); err != nil {
		return nil, err
	}
	return p, nil
}

func loadStep(from *storedStep, schemas map[string]*Schema) *Step {
	s := &Step{
		ID: from.ID, Needs: from.Needs, Role: from.Role, Run: from.Run, Env: mapValues(from.Env, newTemplate),
		Prompt: newTemplate(from.Prompt), Ask: newTemplate(from.Ask), Input: newTemplate(from.Input),
		If: newTemplate(from.If), ForEach: newTemplate(from.ForEach), Approval: from.Approval, Always: from.Always,
		Output: sharedSchema(schemas, from.Output), Parallel: from.Parallel, Tolerate: from.Tolerate,
		Retries: from.Retries, Backoff: *cmp.Or(from.Backoff, &defaultBackoff), Timeout: from.Timeout, IdleTimeout: from.IdleTimeout,
		OnLost: cmp.Or(from.OnLost, Retry), OnRejected: cmp.Or(from.OnRejected, Fail), Acceptance: from.Acceptance,
		MaxReworks: from.MaxReworks, Questions: from.Questions, Milestone: from.Milestone,
		Generated: newTemplate(from.Generated), AllowRoles: from.AllowRoles,
	}
	s.Kind = workKind(s.Run, s.Ask, from.Plan != nil, s.Generated)
	if len(from.Reviews) == 0 {
		s.MaxReworks = defaultMaxReworks
	}
	for _, r := range from.Reviews {
		ask := newTemplate(r.Ask)
		s.Reviews = append(s.Reviews, &Review{
			ID: r.ID, Kind: workKind(r.Run, ask, false, nil), Role: r.Role, Run: r.Run, Env: mapValues(r.Env, newTemplate), Prompt: newTemplate(r.Prompt),
			Ask: ask, Checklist: r.Checklist, Needs: r.Needs, Retries: r.Retries, Timeout: r.Timeout,
		})
	}
	return s
}

func mapValues[From, To any](from map[string]From, convert func(From) To) map[string]To {
	if len(from) == 0 {
		return nil
	}
	to := make(map[string]To, len(from))
	for key, value := range from {
		to[key] = convert(value)
	}
	return to
}
