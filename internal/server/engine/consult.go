package engine

import (
	"encoding/json"
	"strings"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/server/event"
)

// consultRole puts the question that t has just asked to the step's questions.role.
func (t *task) consultRole() {
	if t.consult == nil {
		c := newTask(t.row, t.review, 0)
		c.asker = t
		t.consult = &c
	}
	t.question.withRole = true
	t.consult.dropCheckpoints()
	t.consult.answers, t.consult.delegations, t.consult.refused = nil, nil, nil // they were about another question
	t.consult.schedule()
}

// consultation is the task of answering a question that the task asker has asked.
func consultation(role string, asker *bus.Task, question string) *bus.Task {
	return &bus.Task{Role: role, Goal: asker.Goal, Input: asker.Input, Item: asker.Item, Prompt: question, Consult: &bus.Consult{Brief: asker.Prompt}}
}

// consultAnswered takes the output of a role that was consulted as the answer.
func (d *decision) consultAnswered(t *task, end event.Report, output json.RawMessage) {
	q := t.asker.question
	d.emit(event.ConsultAnswered(end))
	d.answered(q, "role:"+t.role(), output, "")
}

// passToPerson hands the question on, with whatever the consulted role asked in its turn.
func (d *decision) passToPerson(t *task, end event.Report, asked, reason string) {
	d.stopChild(t, "", reason)
	q := t.asker.question
	text := d.loadText(q.text)
	if strings.Contains(asked, text) {
		text = asked
	} else if asked != "" {
		text += "\nRole " + t.role() + " adds: " + asked
	}
	d.emit(event.QuestionPassed(end, q.named(), reason, d.text(text)))
}
