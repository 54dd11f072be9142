package api

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func described[T any](t *testing.T) (v T) {
	t.Helper()
	raw, err := openAPI()
	if err == nil {
		err = json.Unmarshal(raw, &v)
	}
	expect.NoError(t, err)
	return v
}

func TestOpenAPIHasEveryRouteWithItsScope(t *testing.T) {
	front := NewFront(t.Context(), nil, nil)
	want := front.api.scopes
	for path, own := range front.own {
		want[own.method+" "+path] = own.scope
	}
	want["POST "+hookPath+"{name}"] = public
	delete(want, "/")
	for path, item := range described[struct {
		Paths map[string]map[string]json.RawMessage
	}](t).Paths {
		delete(item, "parameters")
		for method, raw := range item {
			var op struct{ Security []struct{ Token []string } }
			expect.NoError(t, json.Unmarshal(raw, &op))
			route, scope := strings.ToUpper(method)+" "+path, public
			if len(op.Security) > 0 {
				scope = append(op.Security[0].Token, anyToken)[0]
			}
			if want[route] != scope {
				t.Errorf("openapi.yaml gives %s the scope %q, and the route table %q", route, scope, want[route])
			}
			delete(want, route)
		}
	}
	for route := range want {
		t.Errorf("openapi.yaml lacks %s", route)
	}
}

// Real responses leave out empty fields, so the types are compared too.
func TestOpenAPIHasEveryField(t *testing.T) {
	type schema struct{ Properties map[string]any }
	schemas := described[struct {
		Components struct{ Schemas map[string]schema }
	}](t).Components.Schemas
	for name, value := range map[string]any{
		"Run": runs.Run{}, "Step": runs.Step{}, "Question": runs.Question{}, "Log": runs.Log{}, "Executor": runs.Executor{},
		"Token": runs.Token{}, "Commits": runs.Commits{}, "Problem": runs.Problem{}, "Submission": runs.Submission{},
		"StoredPlan": runs.StoredPlan{}, "Start": runs.Start{},
		"Event": ledger.Event{}, "Usage": ledger.Usage{}, "Budget": ledger.Budget{}, "PeriodBudget": runs.Budget{},
	} {
		var want []string
		for _, field := range reflect.VisibleFields(reflect.TypeOf(value)) {
			if key, _, _ := strings.Cut(field.Tag.Get("json"), ","); key != "" && key != "-" {
				want = append(want, key)
			}
		}
		slices.Sort(want)
		if got := slices.Sorted(maps.Keys(schemas[name].Properties)); !slices.Equal(got, want) {
			t.Errorf("openapi.components.yaml gives %s the fields %v, and %T has %v", name, got, value, want)
		}
	}
}
