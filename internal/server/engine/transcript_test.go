package engine_test

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// words builds a line of a transcript, leaving out what is empty.
type words []string

func (w *words) add(label string, value any) {
	if text := fmt.Sprint(value); text != "" && text != "0" && text != "false" {
		*w = append(*w, label+strings.ReplaceAll(text, "\n", `\n`))
	}
}

func (w words) String() string { return strings.Join(w, " ") }

func showJSON(v any) string { return string(jsonv.Must(v)) }

func showRaw(raw []byte) string {
	if len(raw) > 1000 {
		return fmt.Sprintf("(%d bytes)", len(raw))
	}
	return string(raw)
}

func showValue(v *ledger.Value) string {
	switch {
	case v == nil:
		return ""
	case v.IsBlob():
		return fmt.Sprintf("(blob of %d bytes)", v.Size)
	}
	return showRaw(v.JSON)
}

func showTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Sub(epoch).String()
}

func showEvent(e ledger.Event) string {
	w, d, name := words{string(e.Type)}, e.Data, audit.TaskOf(e)
	if e.Attempt > 0 {
		name += "#" + strconv.Itoa(e.Attempt)
	}
	w.add("", name)
	if e.Round > 1 {
		w.add("round=", e.Round)
	}
	w.add("", d.Kind)
	if e.Type == ledger.QuestionAsked {
		w.add("", d.Question)
	}
	if strings.HasPrefix(string(e.Type), "signal.") || strings.HasPrefix(string(e.Type), "key.") || d.Kind == "budget" {
		w.add("", d.Name)
	}
	w.add("number=", d.Signal)
	if d.Limit > 1 {
		w.add("limit=", d.Limit)
	}
	w.add("title=", d.Title)
	w.add("priority=", d.Priority)
	if len(d.Labels) > 0 {
		w.add("labels=", showJSON(d.Labels))
	}
	w.add("by=", e.Actor)
	w.add("local=", d.Local)
	w.add("", d.Child)
	w.add("", d.Outcome)
	if p := d.Parent; p != nil {
		w.add("parent=", p.Run+"/"+p.Step)
		if p.AllowRoles != nil {
			w.add("allow=", p.AllowRoles)
		}
	}
	if e.Type == ledger.StepExpanded {
		w.add("items=", d.Count)
	}
	w.add("reservation=", d.Reservation)
	amount := cmp.Or(map[ledger.Type]string{ledger.RunResumed: "limits.", ledger.RunPaused: "needs.", ledger.UsageLate: "replaces."}[e.Type], "of.")
	w.add(amount+"tokens=", d.Tokens)
	w.add(amount+"usd=", d.USD)
	w.add("unsettled=", len(d.Unsettled))
	w.add("usd=", d.Usage.USD)
	w.add("due=", showTime(d.Due))
	w.add("tokens=", d.Usage.Amount().Tokens)
	w.add("excused=", d.Excused)
	w.add("permanent=", d.Permanent)
	w.add("log=", showValue(d.Log))
	for _, v := range []*ledger.Value{d.Text, d.Answer, d.Output, d.Findings, d.Results, d.Checkpoint} {
		if v != nil {
			w = append(w, showValue(v))
		}
	}
	if why := d.Error + d.Reason + d.Note; why != "" {
		w.add("", "("+why+")")
	}
	return w.String()
}

func showRun(run runs.Run) []string {
	head := words{run.ID, string(run.Status)}
	head.add("tokens=", run.Usage.Amount().Tokens)
	head.add("usd=", run.Usage.USD)
	head.add("error: ", run.Error)
	head.add("reason: ", run.Reason)
	lines := []string{head.String()}
	for _, step := range run.Steps {
		w := words{" ", step.ID, string(step.Status)}
		w.add("attempts=", step.Attempts)
		w.add("children=", strings.Join(step.Children, ","))
		w.add("error: ", step.Error)
		w.add("waits for: ", step.WaitingFor)
		lines = append(lines, w.String())
	}
	return lines
}

func showQuestion(q runs.Question) string {
	w := words{q.ID, string(q.Kind), strings.TrimSuffix(q.Step+"/"+q.Review, "/"), strconv.Quote(q.Text)}
	w.add("schema=", showRaw(q.Schema))
	w.add("candidate=", showRaw(q.Candidate))
	w.add("expires=", showTime(q.Expires))
	return w.String()
}
