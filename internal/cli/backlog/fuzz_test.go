package backlog

import (
	"errors"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/plan"
)

// FuzzImport checks that a fault is always placed in the source, never in the
// plan made from it, and that no imported text is evaluated.
func FuzzImport(f *testing.F) {
	f.Add(tasksJSON)
	f.Add(`{"planId": "p", "goal": "g", "successCriteria": ["c"], "milestones": [{"afterStep": "a"}],
		"reviewConfig": {"passes": [{"id": "test", "checklist": ["x"]}]},
		"steps": [{"id": "a", "description": "$${{ x }}\n\ty", "assignedExecutorRole": "Tech Writer"},
		          {"id": 2, "description": "${{ 1/0 }}", "dependencies": ["a"], "acceptanceCriteria": [" a\nb"]}]}`)
	f.Add("tasks:\n- {id: “1”, title: t}\n- {id: 2, title: u, dependencies: “1”}")
	f.Fuzz(func(t *testing.T, source string) {
		result, err := Import("in", []byte(source), Options{Test: "make test", Review: "critic"})
		if err != nil {
			if faults, _ := errors.AsType[document.Faults](err); len(faults) == 0 || faults[0].File != "in" {
				t.Fatal(err)
			}
			return
		}
		p, err := plan.Parse("plan", result.Plan)
		if err != nil {
			t.Fatal(err)
		}
		for i, s := range p.Steps {
			if strings.TrimSpace(prompt(t, s)) == "" || len(s.Reviews) < 2 || len(p.Graph().Needs(i)) != len(s.Needs) {
				t.Fatalf("step %q lost its prompt or a review, or gained a need, in\n%s", s.ID, result.Plan)
			}
		}
	})
}
