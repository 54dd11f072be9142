package api_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestPlansCannotAddSeriesWithoutEnd(t *testing.T) {
	t.Parallel()
	s := start(t)
	steps := `{"id": "many", "role": "wanted", "for_each": [1, 2]}`
	for i := range 300 {
		steps += fmt.Sprintf(`, {"id": "s%d", "role": "r%[1]d"}`, i)
	}
	s.call(201, "POST /v1/runs", `{"plan": {"steps": [`+steps+`]}}`)
	scrape := s.call(200, "GET /metrics", "").Body.String()
	for _, gauge := range []string{"rostrum_tasks_ready", "rostrum_tasks_running", "rostrum_slots"} {
		if got := strings.Count(scrape, "\n"+gauge+"{"); got != 200 {
			t.Errorf("%s has %d series, want 200", gauge, got)
		}
	}
	for _, line := range []string{`rostrum_tasks_ready{role="wanted"} 2`, `rostrum_webhooks_total{outcome="expired"} 0`} {
		if !strings.Contains(scrape, line) {
			t.Errorf("the scrape lacks %s", line)
		}
	}
}
