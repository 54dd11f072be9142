package engine

import (
	"encoding/json"
	"strings"

	"example.com/rostrum/bus"
	"example.com/rostrum/ledger"
)

// consultRole puts the question that t has just asked to the step's questions.role.
func (t *task) consultRole() {
	if t.consult == nil {
		c := newTask(t.row, t.review, 0)
		c.asker = t
		t.consult = &c
	}
	t.question.withRole = true
	t.consult.startAfresh()
	t.consult.answers, t.consult.delegations = nil, nil // they were about another question
	t.consult.schedule()
}

// consultation is the task of answering the question of t's asker.
func (r *Run) consultation(t *task) (*bus.Task, error) {
	asker, err := r.evaluate(t.asker)
	if err != nil {
		return nil, err
	}
	return &bus.Task{
		Role: t.role(), Goal: asker.Goal, Input: asker.Input, Item: asker.Item,
		Prompt: r.loadText(t.asker.question.text), Consult: &bus.Consult{Brief: asker.Prompt},
	}, nil
}

// advise takes the output of a role that was consulted as the answer.
func (d *decision) advise(t *task, e ledger.Event, output json.RawMessage) {
	q := t.asker.question
	e.Type = ledger.ConsultAnswered
	d.emit(e)
	d.answered(q, Reply{Question: q.id(), Actor: "role:" + t.role()}, output, "")
}

// pass hands the question on to a person, with whatever the role asked in its turn.
func (d *decision) pass(t *task, e ledger.Event, asked, reason string) {
	d.stopChild(t, "", reason)
	q := t.asker.question
	text := d.loadText(q.text)
	if strings.Contains(asked, text) {
		text = asked
	} else if asked != "" {
		text += "\nRole " + t.role() + " adds: " + asked
	}
	e.Type = ledger.QuestionPassed
	e.Data.Question, e.Data.Kind, e.Data.Text, e.Data.Reason = q.id(), string(q.kind), d.text(text), reason
	d.emit(e)
}
