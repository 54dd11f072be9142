package audit

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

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

	ledger.AttemptFailed: "failed in ", ledger.AttemptLost: "lost ", ledger.AttemptReleased: "handed back ",
	ledger.RetryScheduled: "will make ", ledger.ReportStale: "was too late to report on ",
	ledger.ReviewAssigned: "was assigned ", ledger.ReviewStarted: "started ",
	ledger.ReviewApproved: "approved", ledger.ReviewRejected: "rejected the output",
	ledger.QuestionAsked: "asked ", ledger.QuestionAnswered: "got its reply to ", ledger.QuestionPassed: "turned to a person with ",

	ledger.ModelCalled: "called model ", ledger.ToolCalled: "called tool ", ledger.CheckpointSaved: "saved a checkpoint",
	ledger.ConsultAssigned: "was assigned ", ledger.ConsultStarted: "started ", ledger.ConsultAnswered: "was answered",
	ledger.ChildStarted: "started child ", ledger.ChildEnded: "heard that child ", ledger.ChildRefused: "was refused a child run",

	ledger.SystemTakeover: "was taken over by ", ledger.TokenCreated: "created token ", ledger.TokenRevoked: "revoked token ",
	ledger.SystemPruneStarted: "began to prune ", ledger.SystemPruned: "pruned ", ledger.SystemRestored: "restored ",
	ledger.NotificationQueued: "queued webhook ", ledger.NotificationSettled: "settled webhook ",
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

// printSentences prints a sentence for each event that it keeps, under the date on which
// it happened. It needs the others too, to know how long things took.
func printSentences(w io.Writer, events []*ledger.Event, keep func(*ledger.Event) bool) {
	var rows [][]string
	var day string
	began := map[string]time.Time{}
	for _, e := range events {
		at := e.Time.Local()
		if e.Type == ledger.RunSubmitted || e.Type == ledger.StepStarted || e.Type == ledger.StepExpanded {
			began[e.Step] = cmp.Or(began[e.Step], at)
		}
		if !keep(e) {
			continue
		}
		if today := at.Format(time.DateOnly); today != day {
			day = today
			rows = append(rows, []string{"", today, "", ""})
		}
		text := sentence(e)
		if start, ok := began[e.Step]; ok && (e.Type == ledger.RunSucceeded || e.Type == ledger.StepSucceeded) {
			text = strings.Replace(text, " succeeded", fmt.Sprint(" succeeded after ", show.Duration(at.Sub(start))), 1)
		}
		rows = append(rows, []string{strconv.FormatUint(e.Seq, 10), at.Format("15:04:05.000"), string(e.Type), text})
	}
	show.Table(w, "SEQ TIME EVENT STORY", rows, func(row []string) []string { return row })
}
