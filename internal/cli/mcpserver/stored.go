package mcpserver

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/runs"
)

const nameParameter = `"name": {"type": "string", "minLength": 1, "description": "A stored plan's name"}`

// addStoredTools offers none that stores or removes a plan, or sets a budget. Those would outlast the user's attention.
func (s *server) addStoredTools() {
	addConnected(s, tool{
		name:        "list_plans",
		description: "List the stored plans by name, each with whether its triggers are enabled and when it next fires. Only a person can store or change one.",
		parameters: `"search": {"type": "string", "description": "Part of a name"},
			"after": {"type": "string", "description": "The next_after of the page before"}`,
	}, listPlans)
	addConnected(s, tool{
		name: "get_plan", required: []string{"name"},
		description: "Get a stored plan: the schema of each input, its triggers, what those last did, and a page of its source.",
		parameters:  nameParameter + `, "offset": {"type": "integer", "minimum": 0, "description": "The source's next_offset in the page before"}`,
	}, getPlan)
	add(s, tool{
		name: "start_plan", required: []string{"name"}, changes: true,
		description: "Start a run of a stored plan, and return the run at once; follow it with wait_run. get_plan says what it takes and does.",
		parameters:  nameParameter + "," + inputsParameter + "," + startParameters,
	}, s.startPlan)
	addConnected(s, tool{
		name: "list_budgets",
		description: "List the budgets. Each caps what the runs with its labels, or all runs, spend in a day, week or month. " +
			"Model calls wait at a cap until `resets`, or until a person raises it. Don't change a run's labels to get round one.",
		parameters: `"offset": {"type": "integer", "minimum": 0, "description": "The next_offset of the page before"}`,
	}, listBudgets)
}

func listPlans(ctx context.Context, c Connection, a struct{ Search, After string }) (any, error) {
	const asked = 200 // more than a page has room for
	plans, err := c.StoredPlans(ctx, client.PlanOptions{Search: a.Search, After: a.After, Limit: asked})
	shown := firstPage(plans)
	result := map[string]any{"plans": shown}
	if len(shown) < len(plans) {
		result["next_after"] = shown[len(shown)-1].Name
	}
	return withServerNote(c.NoServer, result), err
}

func getPlan(ctx context.Context, c Connection, a struct {
	Name   string
	Offset int
}) (any, error) {
	stored, err := c.StoredPlan(ctx, a.Name)
	if err != nil {
		return nil, err
	}
	view := struct {
		*runs.StoredPlan
		Source page     `json:"source"`
		Notes  []string `json:"notes,omitempty"`
	}{StoredPlan: stored}
	if len(jsonv.Must(stored.Inputs)) > pageBytes/2 {
		stored.Inputs, view.Notes = nil, []string{"The schemas of its inputs are too large to repeat: read them in the source."}
	}
	for i := range stored.Firings {
		stored.Firings[i].Reason = shortLine(stored.Firings[i].Reason)
	}
	stored.Triggers, stored.Firings = firstPage(stored.Triggers), stored.Firings[:min(len(stored.Firings), 10)]
	view.Source, err = pageOf(stored.Source, a.Offset)
	return view, err
}

func (s *server) startPlan(ctx context.Context, a struct {
	Name   string
	Inputs map[string]json.RawMessage
	startArguments
}) (any, error) {
	start := runs.Start{Inputs: runs.InputsOf(a.Inputs), Key: cmp.Or(a.Key, rand.Text()), Labels: a.Labels, Priority: a.Priority}
	return s.begin(ctx, nil, func(c Connection) (*runs.Run, error) { return c.StartPlan(ctx, a.Name, start) })
}

func listBudgets(ctx context.Context, c Connection, a struct{ Offset int }) (any, error) {
	budgets, err := c.Budgets(ctx)
	for _, b := range budgets {
		shortenLabels(b.Labels)
	}
	shown := firstPage(budgets[min(a.Offset, len(budgets)):])
	result := map[string]any{"budgets": shown}
	if next := nextOffset(a.Offset, len(shown), len(budgets)); next > 0 {
		result["next_offset"] = next
	}
	return result, err
}

// shortenLabels shares part of a page among the values.
func shortenLabels(labels map[string]string) {
	for key, value := range labels {
		labels[key] = document.Shorten(value, max(64, pageBytes/4/len(labels)))
	}
}
