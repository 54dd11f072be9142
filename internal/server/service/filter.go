package service

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
)

// EventFilter picks events from a ledger. An empty field matches every event.
type EventFilter struct {
	Step, Actor string
	// Items has Step match its items too.
	Items bool
	// Types are the starts of types, of which one must match.
	Types []string
}

// Picker returns a function that gives a line's event, or nil if that doesn't
// match. It decodes only the lines that hold the bytes which a match would.
func (f EventFilter) Picker() func(line []byte) (*ledger.Event, error) {
	// Without its closing quote, a string matches any that it starts.
	start := func(field, value string) []byte {
		needle := append([]byte(`"`+field+`":`), jsonv.Must(value)...)
		return needle[:len(needle)-1]
	}
	var all, types [][]byte
	if f.Step != "" {
		all = append(all, start("step", f.Step))
		if !f.Items {
			all[0] = append(all[0], '"')
		}
	}
	if f.Actor != "" {
		all = append(all, start("actor", f.Actor))
	}
	for _, t := range f.Types {
		types = append(types, start("type", t))
	}
	return func(line []byte) (*ledger.Event, error) {
		if slices.ContainsFunc(all, func(n []byte) bool { return !bytes.Contains(line, n) }) ||
			len(types) > 0 && !slices.ContainsFunc(types, func(n []byte) bool { return bytes.Contains(line, n) }) {
			return nil, nil
		}
		e := new(ledger.Event)
		if err := json.Unmarshal(line, e); err != nil {
			return nil, fmt.Errorf("%w: %w", ledger.ErrDamaged, err)
		}
		if !f.matches(e) {
			return nil, nil
		}
		return e, nil
	}
}

func (f EventFilter) matches(e *ledger.Event) bool {
	return (f.Step == "" || e.Step == f.Step || f.Items && strings.HasPrefix(e.Step, f.Step+"[")) &&
		(f.Actor == "" || e.Actor == f.Actor) &&
		(len(f.Types) == 0 || slices.ContainsFunc(f.Types, func(t string) bool { return strings.HasPrefix(string(e.Type), t) }))
}
