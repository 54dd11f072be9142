package e2e

import (
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestPlanTimesNeedsNoServer(t *testing.T) {
	r := parallelRig(t)
	plan := r.Write("plan.yaml", `
on: {schedule: {cron: "30 2 * * *", zone: Europe/Berlin}}
steps: [{id: nap, sleep: 1h}, {id: ci, wait: ci-done}]
`)
	listed := r.Do(0, "plan", "times", plan, "--from", "2027-03-27T02:30:00+01:00", "--count", "2").Stdout()
	expect.Equal(t, listed, "2027-03-28T01:00:00Z\n2027-03-29T00:30:00Z\n")
	r.Do(0, "plan", "times", plan, "--from", "2027-03-27T00:00:00Z", "--count", "1", "--json").Shows(`["2027-03-27T01:30:00Z"]`)
	r.Do(2, "plan", "times", plan, "--from", "tomorrow").Says("--from", "RFC 3339")
	r.Do(2, "plan", "times", plan, "--count", "0").Says("--count must be from 1")
	r.Do(0, "plan", "times", r.Write("none.yaml", "steps: []")).Says("no schedule")

	r.Do(0, "validate", plan).Shows("2 steps, 1 schedule")
	r.Do(0, "validate", plan, "--json").Shows(`],"on":{"schedules":[{"cron":"30 2 * * *","zone":"Europe/Berlin","catch_up":true}]}}`)
	r.Do(0, "graph", plan).Shows("nap<br>sleep", "ci<br>signal ci-done")
}
