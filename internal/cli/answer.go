package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/textenc"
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

// Answer sends what a person typed. One who is offered eu and us types eu, which
// would be read as JSON, and refused, unless the schema also has the type string.
func Answer(ctx context.Context, c *client.Client, q runs.Question, typed string) error {
	typed = textenc.Pasted(typed)
	if word := strings.TrimSuffix(typed, "\n"); slices.Contains(Choices(q), word) {
		return c.Answer(ctx, q.ID, word)
	}
	return c.AnswerText(ctx, q.ID, typed)
}
