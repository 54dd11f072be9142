package show

import (
	"fmt"
	"time"

	"example.com/rostrum/ledger"
)

// planDetail is Detail for the events about stored plans.
func planDetail(e *ledger.Event) string {
	switch d := e.Data; {
	case e.Type == ledger.PlanApplied:
		return fmt.Sprintf("%s as revision %d", d.Name, d.Revision)
	case e.Type == ledger.PlanScheduled:
		return Plural(len(d.Schedules), "schedule") + " of plan " + d.Name
	case d.Trigger != nil:
		what := "a delivery to plan " + d.Name
		if d.Trigger.Kind == ledger.BySchedule {
			what = fmt.Sprintf("schedule %d of plan %s, due at %s", d.Schedule, d.Name, d.Trigger.Time.UTC().Format(time.RFC3339))
		}
		if d.Count > 1 {
			what += fmt.Sprintf(", and %d before it", d.Count-1)
		}
		if d.Run != "" {
			return what + ": started run " + d.Run
		}
		return what + ": " + d.Outcome + ": " + d.Reason
	}
	return e.Data.Name
}
