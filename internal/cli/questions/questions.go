// Package questions shows a question to a person, and sends the answer that they type.
package questions

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/textenc"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// Choices are the words that a question offers, or nil unless its schema is an enum of strings.
func Choices(q runs.Question) []string {
	var schema struct{ Enum []any }
	if json.Unmarshal(q.Schema, &schema) != nil {
		return nil
	}
	var words []string
	for _, choice := range schema.Enum {
		word, ok := choice.(string)
		if !ok {
			return nil
		}
		words = append(words, word)
	}
	return words
}

// Expected tells a person what a question's schema asks for.
func Expected(q runs.Question) string {
	if words := Choices(q); words != nil {
		return "One of: " + strings.Join(words, ", ")
	}
	return "The answer must fit " + string(q.Schema)
}

// Answer sends what a person typed. One of the question's choices is sent as a
// string: as text it would be read as JSON, unless the schema also has the type string.
func Answer(ctx context.Context, c *client.Client, q runs.Question, typed string) error {
	typed = textenc.Pasted(typed)
	if word := strings.TrimSuffix(typed, "\n"); slices.Contains(Choices(q), word) {
		return c.Answer(ctx, q.ID, word)
	}
	return c.AnswerText(ctx, q.ID, typed)
}

// Describe gives all that a person needs in order to reply.
func Describe(q runs.Question) string {
	lines := []string{fmt.Sprintf("%s asks: %s", q.Step, strings.ReplaceAll(q.Text, "\n", "\n  "))}
	for _, criterion := range q.Criteria {
		lines = append(lines, "  - "+criterion)
	}
	if q.Candidate != nil {
		tail, cut := show.Tail(jsonv.Text(q.Candidate), 40)
		lines = append(lines, tail)
		if cut {
			lines = append(lines, fmt.Sprintf("  All of it: orchestrator output %s %s --candidate", q.Run, show.ShellWord(q.Step)))
		}
	}
	if q.Schema != nil {
		lines = append(lines, "  "+cli.Line(Expected(q), 320))
	}
	return cli.Printable(strings.Join(lines, "\n"))
}

// HowToReply gives the commands that close a question.
func HowToReply(id string, kind runs.QuestionKind) string {
	if kind == runs.KindApproval {
		return fmt.Sprintf("orchestrator approve %s, or orchestrator reject %[1]s --note TEXT", id)
	}
	return fmt.Sprintf("orchestrator answer %s VALUE", id)
}

// Find returns the open question with an id. If it finds none it returns only the id, since
// a token may be allowed to answer and not to read. If the id is wrong, the reply will say so.
func Find(ctx context.Context, c *client.Client, id string) runs.Question {
	if q, err := c.Question(ctx, id); err == nil {
		return *q
	}
	return runs.Question{ID: id}
}
