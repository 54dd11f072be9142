package ledger

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
)

// Filter picks the events that match every field that is set, each by any of its values.
type Filter struct {
	Steps []string
	// Items has Steps match their items too.
	Items bool
	// Types are the starts of types. One that ends in a dot matches only a family, or a whole type.
	Types []string
	// Actors and Executors count as one field: an event may match either.
	Actors, Executors []string
	Since, Until      time.Time
}

// Matches reports whether f picks e.
func (f Filter) Matches(e *Event) bool {
	isStep := func(step string) bool { return e.Step == step || f.Items && strings.HasPrefix(e.Step, step+"[") }
	isType := func(start string) bool { return strings.HasPrefix(string(e.Type)+".", start) }
	return (len(f.Steps) == 0 || slices.ContainsFunc(f.Steps, isStep)) &&
		(len(f.Types) == 0 || slices.ContainsFunc(f.Types, isType)) &&
		(len(f.Actors)+len(f.Executors) == 0 || slices.Contains(f.Actors, e.Actor) || slices.Contains(f.Executors, e.Executor)) &&
		!e.Time.Before(f.Since) && (f.Until.IsZero() || !e.Time.After(f.Until))
}

// Picker returns a function that gives a line's event, or nil if that doesn't
// match. It decodes only the lines that hold the bytes which a match would.
func (f Filter) Picker() func(line []byte) (*Event, error) {
	fields := [][][]byte{
		encodedStarts("step", f.Steps, !f.Items),
		encodedStarts("type", f.Types, false),
		append(encodedStarts("actor", f.Actors, true), encodedStarts("executor", f.Executors, true)...),
	}
	return func(line []byte) (*Event, error) {
		for _, starts := range fields {
			if len(starts) > 0 && !slices.ContainsFunc(starts, func(start []byte) bool { return bytes.Contains(line, start) }) {
				return nil, nil
			}
		}
		e := new(Event)
		if err := json.Unmarshal(line, e); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		if !f.Matches(e) {
			return nil, nil
		}
		return e, nil
	}
}

// encodedStarts returns how a line would spell a field with each value: the whole of it, or else its start.
func encodedStarts(field string, values []string, whole bool) (starts [][]byte) {
	for _, value := range values {
		start := append([]byte(`"`+field+`":`), jsonv.Must(value)...)
		if !whole {
			start = bytes.TrimSuffix(start[:len(start)-1], []byte("."))
		}
		starts = append(starts, start)
	}
	return starts
}
