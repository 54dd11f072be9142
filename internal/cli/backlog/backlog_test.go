package backlog

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf16"

	"pgregory.net/rapid"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/plan"
)

func imported(t rapid.TB, source string, opts Options) *plan.Plan {
	t.Helper()
	result, err := Import("in.json", []byte(source), opts)
	if err != nil {
		t.Fatal(err)
	}
	p, err := plan.Parse("plan.yaml", result.Plan)
	if err != nil {
		t.Fatalf("%v in\n%s", err, result.Plan)
	}
	return p
}

func prompt(t rapid.TB, s *plan.Step) string {
	t.Helper()
	text, err := s.Prompt.Text(plan.Scope{})
	if err != nil {
		t.Fatal(err)
	}
	return text
}

// wantOutline compares p with a line for each step: its id, role, needs, retries and reviews.
func wantOutline(t *testing.T, p *plan.Plan, want string) {
	t.Helper()
	var lines []string
	for _, s := range p.Steps {
		line := fmt.Sprint(s.ID, " ", s.Role, " ", s.Needs, " ", s.Retries)
		for _, r := range s.Reviews {
			line += fmt.Sprintf(" %s:%s%v", r.ID, r.Role, r.Needs)
		}
		lines = append(lines, line)
	}
	if got := strings.Join(lines, "\n"); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

const tasksJSON = `{"master": {"tasks": [
	{"id": 1, "title": "Set up", "status": "done", "dependencies": [99], "subtasks": [{"id": 1}]},
	{"id": "2", "title": "Parse", "description": "Read it.", "details": "Use a table.", "testStrategy": "Fuzz it.",
	 "dependencies": ["1", 1.1], "subtasks": [
		{"id": 1, "title": "Lex", "status": "done"},
		{"id": 2, "title": "Fold", "details": "Left first.", "dependencies": [1, 77]}]},
	{"id": 3, "title": "Print", "status": "deferred", "dependencies": [2, "2", 5]},
	{"id": 4, "title": "Ship", "dependencies": ["2.2", 3.0]},
	{"id": 5, "title": "Drop", "status": "Cancelled"},
	{"id": 6, "title": "Tidy", "dependencies": ["2.1"]}]},
"later": {"tasks": [{"id": 1, "title": "Rest", "status": "done"}]}}`

func TestTaskMasterKeepsOpenTasksInTheirOrder(t *testing.T) {
	utf16LE := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(strings.ReplaceAll(tasksJSON, "\n", "\r\n"))) {
		utf16LE = append(utf16LE, byte(unit), byte(unit>>8))
	}
	untagged, _, _ := strings.Cut(strings.TrimPrefix(tasksJSON, `{"master": `), ",\n\"later\"")
	for _, source := range []string{tasksJSON, "\ufeff" + tasksJSON, string(utf16LE), untagged} {
		p := imported(t, source, Options{})
		wantOutline(t, p, "2 agent [] 0\n3 agent [2] 0\n4 agent [2 3] 0\n6 agent [] 0")
		for _, part := range []string{"Task 2: Parse", "Read it.", "Use a table.", "Fuzz it.", "2.1 Lex (already done", "2.2 Fold (after 2.1, 2.77)", "Left first."} {
			if got := prompt(t, p.Steps[0]); !strings.Contains(got, part) {
				t.Errorf("no %q in\n%s", part, got)
			}
		}
	}
	wantOutline(t, imported(t, tasksJSON, Options{Tag: "later", Test: "make"}), "") // that tag is finished
}

func TestAgentX(t *testing.T) {
	p := imported(t, `{"planId": "p", "goal": "Ship", "successCriteria": ["It works"],
		"steps": [
			{"id": "a", "description": "Build", "acceptanceCriteria": ["Fast"], "assignedExecutorRole": "default"},
			{"id": "success-criteria", "description": "List", "dependencies": ["a"], "assignedExecutorRole": "Tech Writer", "maxRetries": 0}],
		"milestones": [{"afterStep": "a", "description": "Built"}, {"afterStep": "a", "description": "Half way"}],
		"reviewConfig": {"passes": [{"id": "test", "checklist": ["Covered"]}]}}`,
		Options{Role: "coder", Test: "make", Review: "critic", Workspace: "/src/my app"})
	const sharedReviews = " test-2:shell[] test:coder[test-2] review:critic[test-2]"
	want := "a coder [] 3" + sharedReviews + "\nsuccess-criteria tech-writer [a] 0" + sharedReviews + "\nsuccess-criteria-2 coder [a success-criteria] 3" + sharedReviews
	wantOutline(t, p, want)
	a := p.Steps[0]
	got := fmt.Sprintln(p.Name, p.Description, p.Workspace.Path, a.Acceptance, a.Milestone, a.MaxReworks, a.Reviews[1].Checklist, p.Steps[2].Acceptance)
	if want := "p Ship /src/my app [Fast] Built; Half way 5 [Covered] [It works]\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSuccessCriteriaAreAlwaysJudged(t *testing.T) {
	p := imported(t, `{"goal": "Ship", "steps": [{"id": "a", "description": "Build"}], "successCriteria": ["It works"]}`, Options{})
	wantOutline(t, p, "a agent [] 3\nsuccess-criteria agent [a] 3 criteria:agent[]")
}

func TestTextStaysText(t *testing.T) {
	pieces := rapid.OneOf(rapid.StringN(1, 3, -1), rapid.SampledFrom([]string{
		"${{", "$", "}}", "{", "\n", "\n", "\r\n", " ", "  ", "\t", "#", ": ", "- ", "---", "'", `"`, `\`, "null", "1e3", "a", "\u2028", "\u0085", "\ufeff", "“", "”",
	}))
	rapid.Check(t, func(t *rapid.T) {
		text := trim(strings.Join(rapid.SliceOfN(pieces, 1, 8).Draw(t, "pieces"), ""))
		if text == "" || strings.ContainsRune(text, 0) {
			t.Skip()
		}
		quoted, _ := json.Marshal(text)
		source := fmt.Sprintf(`{"goal": %s, "steps": [{"id": "a", "description": %[1]s, "acceptanceCriteria": [%[1]s]}],
			"milestones": [{"afterStep": "a", "description": %[1]s}], "reviewConfig": {"passes": [{"id": "p", "checklist": [%[1]s]}]}}`, quoted)
		p, tested := imported(t, source, Options{}), imported(t, source, Options{Test: text})
		s := p.Steps[0]
		got := []string{p.Description, prompt(t, s), s.Acceptance[0], s.Milestone, s.Reviews[0].Checklist[0], tested.Steps[0].Reviews[0].Run}
		if slices.ContainsFunc(got, func(field string) bool { return field != text }) {
			t.Fatalf("%q became %q", text, got)
		}
	})
}

func TestAnUnknownStatusIsNoted(t *testing.T) {
	result, err := Import("in.json", []byte(`{"tasks": [{"id": 1, "title": "t", "status": "don"}, {"id": 2, "title": "t", "status": "Pending"}]}`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if len(result.Notes) != 1 || !strings.Contains(result.Notes[0], `Task "1" has the unknown status "don"`) {
		t.Errorf("got the notes %q", result.Notes)
	}
}

func TestEveryFaultIsListed(t *testing.T) {
	for _, c := range []struct {
		source string
		opts   Options
		want   []string
	}{
		{source: `{"tasks": [
{"id": 1, "title": "t", "dependencies": [2, 3, 16]},
{"id": 2, "title": "t", "dependencies": [1, "1.9"]},
{"id": 3, "title": "t", "dependencies": [1, 3]},
{"id": "2", "title": "t", "depends_on": [1]},
{"id": "a[0]"}, {"title": "t"}, 7]}`, want: []string{
			`in.json:2:48: "1" depends on "16"`, `"1" needs "2" needs "1"`, `"1" needs "3" needs "1"`, `"3" needs "3"`, `"2" depends on "1.9"`,
			`in.json:5:8: duplicate id "2", already used on line 3`, `did you mean "dependencies"`, `"a[0]" can't be used`, "no title", "needs an id", "must be an object",
		}},
		{source: `{"planId": "p", "steps": [{"id": "build", "description": "d", "maxRetries": -1}, {"id": "b", "dependencies": ["biuld"]}],
			"milestones": [{"afterStep": "c"}], "reviewConfig": {"passes": [{"id": "p"}, {"id": "p"}]}}`,
			want: []string{"maxRetries must", "no description", `did you mean "build"`, `after "c"`, "duplicate review pass"}},
		{source: `{"tasks": [{"id": 1, "title": "t", "status": “done”}]}`, want: []string{"curly quotes"}},
		{source: "tasks:\n- {id: 1, title: t, subtasks: [{id: 1, status: “done”}]}", want: []string{"curly quotes"}},
		{source: tasksJSON, opts: Options{Tag: "soon"}, want: []string{"master, later"}},
		{source: tasksJSON, opts: Options{Review: "A B"}, want: []string{"--review"}},
		{source: `{"planId": "p", "steps": []}`, opts: Options{Tag: "x"}, want: []string{"no tags"}},
		{source: `steps: [{id: a, run: make}]`, want: []string{"Rostrum plan"}},
		{source: "// mine\n{\"tasks\": [{\"id\": 1, \"title\": \"a\", \"dependencies\": \"2, 3\"}]}", want: []string{"as a list"}},
		{source: "tasks: [{id: “1”, title: a}]", want: []string{"curly quotes"}},
		{source: `[]`, want: []string{"neither"}},
		{source: ``, want: []string{"in.json:1:1"}},
	} {
		result, err := Import("in.json", []byte(c.source), c.opts)
		if result != nil || err == nil {
			t.Fatalf("%s was imported", c.source)
		}
		for _, want := range c.want {
			if !strings.Contains(err.Error(), want) {
				t.Errorf("no %q in\n%v", want, err)
			}
		}
		if got := strings.Count(err.Error(), "\n") + 1; got != len(c.want) {
			t.Errorf("%d faults, want %d:\n%v", got, len(c.want), err)
		}
	}
}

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
