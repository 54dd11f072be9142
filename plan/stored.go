package plan

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/dag"
	"example.com/rostrum/internal/base/jsonv"
)

// Stored returns the plan as the ledger keeps it: compact JSON with the defaults
// filled in, the same bytes for every layout of the same plan. It is for Load,
// not Parse, and is encoded anew at each call.
//
// A field that is left out means zero, never "the default", unless it has no effect
// on its step: a later release can then change a default without changing the runs that it replays.
func (p *Plan) Stored() json.RawMessage { return jsonv.Must(p.toStore()) }

// toStore is a copy of p without the settings that have no effect.
func (p *Plan) toStore() *Plan {
	stored := *p
	stored.Steps = mapSlice(p.Steps, func(original *Step) *Step {
		s := *original
		if s.Kind == KindPlan {
			s.Plan = s.Plan.toStore()
		}
		if !s.Kind.HasRole() {
			s.OnLost = ""
		}
		if !s.usesBackoff() {
			s.Backoff = nil
		}
		if len(s.Reviews) == 0 {
			s.MaxReworks, s.OnRejected = 0, ""
		}
		return &s
	})
	return &stored
}

// Load is the inverse of Stored. It trusts that the plan was checked when it
// was parsed, and compiles expressions and schemas only as they are used. It
// refuses a field it doesn't know, rather than run a newer plan wrongly.
func Load(stored []byte) (*Plan, error) {
	p := new(Plan)
	if err := decodeStored(stored, p); err != nil {
		return nil, fmt.Errorf("stored plan: %w", err)
	}
	if err := p.restore(schemaSet{}); err != nil {
		return nil, fmt.Errorf("stored plan: %w", err)
	}
	return p, nil
}

func decodeStored(stored []byte, into any) error {
	dec := json.NewDecoder(bytes.NewReader(stored))
	dec.DisallowUnknownFields()
	err := dec.Decode(into)
	if err != nil {
		if field, ok := strings.CutPrefix(err.Error(), "json: unknown field "); ok {
			return fmt.Errorf("it has the field %s, which this build of Rostrum doesn't know: upgrade it", field)
		}
	}
	return err
}

// LoadShared is Load, but the runs of one plan may get the same Plan, so nobody may change it.
func LoadShared(stored []byte) (*Plan, error) { return loadCached(string(stored)) }

// Shared returns the plan that LoadShared gives for p's stored form, if that is small enough to be cached, or else p.
// So the many runs of one plan need not keep a copy each.
func (p *Plan) Shared(stored []byte) *Plan {
	if len(stored) <= maxCachedSource {
		if shared, err := LoadShared(stored); err == nil {
			return shared
		}
	}
	return p
}

var loadCached = cached(func(stored string) (*Plan, error) { return Load([]byte(stored)) })

// restore gives a decoded plan all that is not stored.
func (p *Plan) restore(schemas schemaSet) (err error) {
	p.Inputs = mapValues(p.Inputs, schemas.share)
	p.index = make(map[string]int, len(p.Steps))
	for i, s := range p.Steps {
		if s == nil || slices.Contains(s.Reviews, nil) {
			return errors.New("a step or a review is null")
		}
		p.index[s.ID] = i
		s.restore(schemas)
		if s.Kind == KindPlan {
			if err := s.Plan.restore(schemas); err != nil {
				return fmt.Errorf("the child of step %q: %w", s.ID, err)
			}
		}
	}
	p.setTemplateOwners()
	needs := make([][]int, len(p.Steps))
	for i, s := range p.Steps {
		needs[i] = make([]int, 0, len(s.Needs)+len(s.Reads))
		for _, id := range slices.Concat(s.Reads, s.Needs) {
			need, ok := p.index[id]
			if !ok {
				return fmt.Errorf("step %q needs %q, which is not in it", s.ID, id)
			}
			needs[i] = append(needs[i], need)
		}
	}
	p.graph, err = dag.New(needs)
	return err
}

func (s *Step) restore(schemas schemaSet) {
	s.setKind()
	for _, r := range s.Reviews {
		r.setKind()
	}
	s.Output = schemas.share(s.Output)
	s.Backoff, s.OnLost, s.OnRejected = cmp.Or(s.Backoff, defaultBackoff), cmp.Or(s.OnLost, Retry), cmp.Or(s.OnRejected, Fail)
	if len(s.Reviews) == 0 {
		s.MaxReworks = defaultMaxReworks
	}
}

func mapSlice[From, To any](from []From, convert func(From) To) []To {
	to := make([]To, len(from))
	for i, value := range from {
		to[i] = convert(value)
	}
	return to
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
