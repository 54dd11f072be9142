package engine

import (
	"errors"
	"fmt"
)

// The kinds of refusal. A refused input changes nothing.
var (
	ErrUnknown  = errors.New("unknown")
	ErrConflict = errors.New("conflict")
	ErrInvalid  = errors.New("invalid")
)

type refusal struct {
	kind error
	text string
}

func (r refusal) Error() string { return r.text }
func (r refusal) Unwrap() error { return r.kind }

// Refuse returns an error of the given kind, whose text is for the user.
func Refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Sprintf(format, args...)}
}
