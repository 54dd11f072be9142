package runs

import (
	"crypto/rand"
	"regexp"
	"strings"
)

var idPattern = regexp.MustCompile(`^[a-z2-7]{16}$`)

// NewID returns an id for a run. It is random from its first letter, so that a short prefix names the run.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

// IsID reports whether text has the form of a run's whole id.
func IsID(text string) bool { return idPattern.MatchString(text) }

// QuestionRun returns the id of the run that a question belongs to: the question's id up to its hyphen.
func QuestionRun(question string) string {
	run, _, _ := strings.Cut(question, "-")
	return run
}
