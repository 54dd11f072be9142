package mcpserver

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/runs"
)

const onlyPeople = "Only a person can settle an approval. Show it to the user, who can give `orchestrator approve ID` or " +
	"`orchestrator reject ID`, or use the web UI. Don't do that for them."

func (s *server) addQuestionTools() {
	addConnected(s, tool{
		name: "list_questions",
		description: "List the open questions, oldest first. One of kind `question` takes answer_question. " +
			"One of kind `approval` can be settled only by a person.",
		parameters: `"run": {"type": "string", "description": "Only those of this run and its children"},
			"offset": {"type": "integer", "minimum": 0, "description": "The next_offset of the page before"}`,
	}, listQuestions)
	addConnected(s, tool{
		name: "answer_question", required: []string{"id", "answer"}, changes: true,
		description: "Answer an open question, once and for good. It was meant for a person, so ask the user unless you know the answer. " +
			"This can't approve or reject.",
		parameters: `"id": {"type": "string", "minLength": 1, "description": "The question's id"},
			"answer": {"description": "Text, or if the question has a schema, a value that fits it"}`,
	}, answerQuestion)
}

type questionList struct {
	Questions  []runs.Question `json:"questions"`
	NextOffset int             `json:"next_offset,omitempty"`
	Notes      []string        `json:"notes,omitempty"`
}

// pageQuestions is more than a page has room for.
const pageQuestions = 128

// questionsView shortens the questions, and keeps as many of the first as make a page. They are the first of total.
func questionsView(open []runs.Question, total int) questionList {
	const part = pageBytes / 4
	// What is too large to show as JSON is shown as text with its middle left out.
	clip := func(raw json.RawMessage) json.RawMessage {
		if len(raw) <= part {
			return raw
		}
		return jsonv.Must(document.Shorten(jsonv.Text(raw), part))
	}
	for i := range open {
		q := &open[i]
		q.Text, q.Schema, q.Candidate = document.Shorten(q.Text, part), clip(q.Schema), clip(q.Candidate)
		if all := strings.Join(q.Criteria, "\n"); len(all) > part {
			q.Criteria = []string{document.Shorten(all, part)}
		}
	}
	list := questionList{Questions: firstPage(open)}
	if more := total - len(list.Questions); more > 0 {
		list.Notes = append(list.Notes, fmt.Sprintf("%d more questions are open: page through them with list_questions.", more))
	}
	if slices.ContainsFunc(open, func(q runs.Question) bool { return q.Kind == runs.KindApproval }) {
		list.Notes = append(list.Notes, onlyPeople)
	}
	return list
}

func listQuestions(ctx context.Context, c Connection, a struct {
	Run    string
	Offset int
}) (any, error) {
	open, err := c.ListQuestions(ctx, client.QuestionOptions{Run: a.Run, Offset: a.Offset, Limit: pageQuestions})
	total := a.Offset + len(open)
	if err == nil && len(open) == pageQuestions {
		total, err = c.CountQuestions(ctx, a.Run)
	}
	list := questionsView(open, total-a.Offset)
	list.NextOffset = nextOffset(a.Offset, len(list.Questions), total)
	return list, err
}

func answerQuestion(ctx context.Context, c Connection, a struct {
	ID     string
	Answer json.RawMessage
}) (any, error) {
	err := c.Answer(ctx, a.ID, a.Answer)
	if isBadRequest(err) {
		// The orchestrator's refusal of an answer to an approval has advice that is meant for people.
		if q, err := c.Question(ctx, a.ID); err == nil && q.Kind == runs.KindApproval {
			return nil, fmt.Errorf("question %s is an approval, and stays open. %s", a.ID, onlyPeople)
		}
		// Some clients send every untyped value as a string, such as "3" for 3.
		if a.Answer[0] == '"' && c.AnswerText(ctx, a.ID, jsonv.Text(a.Answer)) == nil {
			err = nil
		}
	}
	return withServerNote(c.NoServer && len(c.LocalRuns) == 0, map[string]any{"answered": a.ID}), err
}

func isBadRequest(err error) bool {
	problem, ok := errors.AsType[*runs.Problem](err)
	return ok && problem.Status == http.StatusBadRequest
}
