package audit

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
)

// predicates finish a sentence that begins with an event's subject. Its detail
// follows, after a colon unless the predicate ends in a space.
var predicates = map[ledger.Type]string{
	ledger.RunSubmitted: "was submitted", ledger.RunInherited: "inherited a result", ledger.WorkspacePinned: "pinned its workspace at ",
	ledger.CommitStored: "stored ", ledger.RunPaused: "was paused", ledger.RunResumed: "was resumed",
	ledger.RunCancelRequested: "was told to stop", ledger.RunSucceeded: "succeeded", ledger.RunFailed: "failed",
	ledger.RunCancelled: "was cancelled", ledger.RunSealed: "was sealed ", ledger.RunRestored: "was restored ",

	ledger.StepExpanded: "fanned out into ", ledger.StepUnchanged: "was unchanged", ledger.StepAssigned: "was assigned ",
	ledger.StepStarted: "started ", ledger.StepProposed: "put its output up ", ledger.StepSentBack: "was sent back ",
	ledger.StepSucceeded: "succeeded", ledger.StepFailed: "failed", ledger.StepSkipped: "was skipped",
	ledger.StepBlocked: "was blocked", ledger.StepCancelled: "was cancelled", ledger.StepTold: "was told",
	ledger.MilestoneReached: "reached a milestone",

	ledger.StepSleeping: "began to sleep ", ledger.SignalAwaited: "began to wait for ", ledger.SignalReceived: "was sent ",
	ledger.SignalTaken: "gave ", ledger.KeyAwaited: "asked for ", ledger.KeyTaken: "took ",

	ledger.AttemptFailed: "failed in ", ledger.AttemptLost: "lost ", ledger.AttemptReleased: "handed back ",
	ledger.RetryScheduled: "will make ", ledger.ReportStale: "was too late to report on ",
	ledger.ReviewAssigned: "was assigned ", ledger.ReviewStarted: "started ",
	ledger.ReviewApproved: "approved", ledger.ReviewRejected: "rejected the output",
	ledger.QuestionAsked: "asked ", ledger.QuestionAnswered: "got its reply to ", ledger.QuestionPassed: "turned to a person with ",

	ledger.ModelCalled: "called model ", ledger.ToolCalled: "called tool ", ledger.CheckpointSaved: "saved a checkpoint",
	ledger.UsageReserved: "reserved ", ledger.UsageReleased: "freed a reservation", ledger.UsageLate: "reported late on ",
	ledger.ConsultAssigned: "was assigned ", ledger.ConsultStarted: "started ", ledger.ConsultAnswered: "was answered",
	ledger.ChildStarted: "started child ", ledger.ChildEnded: "heard that child ", ledger.ChildRefused: "was refused a child run",

	ledger.SystemTakeover: "was taken over by ", ledger.TokenCreated: "created token ", ledger.TokenRevoked: "revoked token ",
	ledger.SystemPruneStarted: "began to prune ", ledger.SystemPruned: "pruned ", ledger.SystemRestored: "restored ",
	ledger.NotificationQueued: "queued webhook ", ledger.NotificationSettled: "settled webhook ",
	ledger.PlanApplied: "stored plan ", ledger.PlanScheduled: "listed ", ledger.PlanEnabled: "enabled plan ",
	ledger.PlanDisabled: "disabled plan ", ledger.PlanRemoved: "removed plan ", ledger.TriggerFired: "dealt with ",
	ledger.BudgetSet: "set budget ", ledger.BudgetRemoved: "removed budget ", ledger.BudgetReached: "reached budget ",
	ledger.SpendingCounted: "counted towards budgets ",
}

func eventTypes() (types []string) {
	for kind := range predicates {
		types = append(types, string(kind))
	}
	slices.Sort(types)
	return types
}

// sentence puts one event into words.
func sentence(e *ledger.Event) string {
	who := cmp.Or(show.Subject(e), "The run")
	predicate, more := cmp.Or(predicates[e.Type], "recorded "+string(e.Type)), show.Detail(e)
	switch {
	case e.Run == ledger.System:
		who = "The installation"
	case e.Review != "" && !e.Consult:
		who = "Review " + e.Review + " of " + e.Step
	case e.Type == ledger.RunSubmitted && e.Data.Name != "":
		who, more = "A run of "+e.Data.Name, strings.TrimPrefix(strings.TrimPrefix(more, e.Data.Name), "; ")
	}
	if more != "" && !strings.HasSuffix(predicate, " ") {
		if !strings.HasPrefix(more, "by ") {
			predicate += ":"
		}
		predicate += " "
	}
	return who + " " + predicate + more
}

// columns are the widths of those columns of a story that depend on its events.
type columns struct{ seq, kind int }

func (c *columns) fit(e *ledger.Event) {
	c.seq, c.kind = max(c.seq, len(strconv.FormatUint(e.Seq, 10))), max(c.kind, utf8.RuneCountInString(cell(string(e.Type))))
}

func cell(text string) string { return cli.Line(text, 210) }

// story prints a sentence for each event, under the date on which it happened.
type story struct {
	w       io.Writer
	columns columns
	day     string
	began   map[string]time.Time // of the steps that have not ended, and "" for the run
}

func newStory(w io.Writer, c columns) *story {
	s := &story{w: w, columns: columns{max(c.seq, len("SEQ")), max(c.kind, len("EVENT"))}, began: map[string]time.Time{}}
	s.print("SEQ", "TIME", "EVENT", "STORY")
	return s
}

const timeLayout = "15:04:05.000"

func (s *story) print(seq, at, kind, text string) {
	line := fmt.Sprintf("%-*s  %-*s  %-*s  %s", s.columns.seq, seq, len(timeLayout), at, s.columns.kind, cell(kind), cell(text))
	fmt.Fprintln(s.w, strings.TrimRight(line, " "))
}

// add needs the events that are not shown too, to know how long things took.
func (s *story) add(e *ledger.Event, shown bool) {
	at := e.Time.Local()
	start, timed := s.began[e.Step]
	switch e.Type {
	case ledger.RunSubmitted, ledger.StepStarted, ledger.StepExpanded, ledger.StepSleeping, ledger.SignalAwaited:
		s.began[e.Step] = cmp.Or(start, at)
	case ledger.StepSucceeded, ledger.StepFailed, ledger.StepCancelled:
		delete(s.began, e.Step)
	}
	if !shown {
		return
	}
	if today := at.Format(time.DateOnly); today != s.day {
		s.day = today
		s.print("", today, "", "")
	}
	text := sentence(e)
	if timed && (e.Type == ledger.RunSucceeded || e.Type == ledger.StepSucceeded) {
		text = strings.Replace(text, " succeeded", fmt.Sprint(" succeeded after ", show.Duration(at.Sub(start))), 1)
	}
	s.print(strconv.FormatUint(e.Seq, 10), at.Format(timeLayout), string(e.Type), text)
}
