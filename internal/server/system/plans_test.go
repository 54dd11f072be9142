package system_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

type noBlobs struct{}

func (noBlobs) Get(string, *ledger.Value) ([]byte, error) { return nil, ledger.ErrDamaged }
func (noBlobs) Hold(string, *ledger.Value, []byte)        {}

func prepare(source string) (*system.Prepared, error) {
	return system.Prepare(newYear, expect.Must(plan.Parse("plan.yaml", []byte(source))), []byte(source))
}

// holding starts from a snapshot of plans named p00000 and so on, each of that size and with so many schedules.
func holding(t *testing.T, count, size, schedules int) *system.System {
	t.Helper()
	hourly := slices.Repeat([]*system.Schedule{{Schedule: ledger.Schedule{Timing: ledger.Timing{Every: "1h"}}}}, schedules)
	plans := make([]system.Plan, count)
	for i := range plans {
		r := event.Revision{Name: fmt.Sprintf("p%05d", i), Number: 1, Plan: &ledger.Value{SHA256: "0", Size: size}, Schedules: schedules}
		plans[i] = system.Plan{Revision: &system.Revision{Revision: r}, Schedules: hourly}
	}
	var s system.System
	expect.NoError(t, s.Restore(jsonv.Must(map[string]any{"tip": ledger.Tip{Run: ledger.System, Seq: 1}, "plans": plans})))
	return &s
}

func TestStoredPlansAreLimitedInAll(t *testing.T) {
	named := func(name string) *system.Prepared {
		return expect.Must(prepare("{name: " + name + ", steps: [], on: {schedule: {every: 1m}}}"))
	}
	for limit, c := range map[string]struct{ count, size, schedules int }{
		"50000 stored plans": {50_000, 1, 0},
		"limit is 100000":    {10, 1, 10_000},
		"limit of 256 MiB":   {16, 16 << 20, 0},
	} {
		t.Run(limit, func(t *testing.T) {
			s := holding(t, c.count, c.size, c.schedules)
			apply := func(name string) error { return s.ApplyPlan(newYear, named(name), noBlobs{}, "admin") }
			expect.Error(t, apply("more"), limit, "plan remove")
			expect.Equal(t, s.Uncommitted(), false)
			expect.NoError(t, apply("p00000")) // a revision has the room of the one before

			s = holding(t, c.count, c.size, c.schedules)
			expect.NoError(t, s.RemovePlan(newYear, "p00001", "admin"))
			expect.NoError(t, apply("more"))
		})
	}
}

func TestOneStoredPlanIsLimited(t *testing.T) {
	const source = "{name: job, steps: []}"
	p := expect.Must(plan.Parse("plan.yaml", []byte(source)))
	padded := []byte(source + strings.Repeat(" ", system.MaxPlanBytes-len(source)+1))
	_, err := system.Prepare(newYear, p, padded[:system.MaxPlanBytes])
	expect.NoError(t, err)
	_, err = system.Prepare(newYear, p, padded)
	expect.Error(t, err, "16 MiB")

	// Aliases can make the stored form the larger.
	p.Description = strings.Repeat("x", system.MaxPlanBytes)
	_, err = system.Prepare(newYear, p, []byte(source))
	expect.Error(t, err, "16 MiB")
}

func TestSchedulesWithTheSameInputsAreTriedOnce(t *testing.T) {
	allocated := func(schedules int) float64 {
		source := "{name: job, steps: [], inputs: {a: {items: {type: integer}, default: [" + strings.Repeat("1000, ", 2000) + "]}}, " +
			"title: '${{ size(inputs.a) }}', on: {schedule: [" + strings.Repeat("{every: 1h}, ", schedules) + "]}}"
		p := expect.Must(plan.Parse("plan.yaml", []byte(source)))
		return testing.AllocsPerRun(1, func() { expect.Must(system.Prepare(newYear, p, nil)) })
	}
	if one, many := allocated(1), allocated(100); many > 2*one {
		t.Errorf("one schedule takes %.0f allocations, and a hundred %.0f", one, many)
	}
}
