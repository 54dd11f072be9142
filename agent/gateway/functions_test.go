package gateway

import (
	"slices"
	"testing"
)

type saved []string

func (saved) Running() []string        { return nil }
func (s saved) Saved(name string) bool { return slices.Contains(s, name) }

func TestWhoseRecordingItIs(t *testing.T) {
	type names = []string
	for what, c := range map[string]struct {
		during, running names
		twin            bool
		want            fit
	}{
		"made outside any function":              {nil, names{"new"}, false, fits},
		"in one that has to run again":           {names{"other"}, names{"other"}, true, fits},
		"in a saved one, and asked for in a new": {names{"done"}, names{"new"}, false, unfit},
		"the same, inside another":               {names{"outer/done"}, names{"outer/new"}, false, unfit},
		"beside a saved one, in one that reruns": {names{"done", "other"}, names{"other"}, false, fits},
		"the same, but both had asked":           {names{"done", "other"}, names{"other"}, true, unfit},
		"beside a saved one, outside any":        {names{"done"}, nil, false, mayFit},
		"the same, in the one around it":         {names{"outer/done"}, names{"outer"}, false, mayFit},
	} {
		if got := (&recording{During: c.during, Twin: c.twin}).fit(saved{"done", "outer/done"}, c.running); got != c.want {
			t.Errorf("%s: got %d, want %d", what, got, c.want)
		}
	}
}
