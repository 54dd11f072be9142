package audit

import (
	"bytes"
	"fmt"
	"slices"

	"example.com/rostrum/ledger"
)

// StandsFor reports whether a value in the run's ledger commits to exactly these bytes.
func (a *Run) StandsFor(v *ledger.Value, data []byte) bool {
	switch {
	case v == nil:
		return string(data) == "null"
	case len(data) != v.Len():
		return false
	case !v.InParts():
		return ledger.Digest(data) == v.Digest()
	}
	skip := func(marks string) (found bool) {
		data, found = bytes.CutPrefix(data, []byte(marks))
		return found
	}
	take := func(size int) []byte {
		taken := data[:min(size, len(data))]
		data = data[len(taken):]
		return taken
	}
	if v.Text != nil {
		quote := []byte{'"'}
		differs := func(part *ledger.Value) bool {
			return !a.StandsFor(part, slices.Concat(quote, take(part.Len()-2), quote))
		}
		return skip(`"`) && !slices.ContainsFunc(v.Text, differs) && string(data) == `"`
	}
	if v.Object != nil {
		before := "{"
		for _, member := range v.Object {
			if !skip(before+string(member.Key)+":") || !a.StandsFor(member.Value, take(member.Len())) {
				return false
			}
			before = ","
		}
		return string(data) == "}"
	}
	items, before := v.List, "["
	for i := 0; v.ItemsOf != "" && i < a.Rows[v.ItemsOf].items; i++ {
		items = append(items, a.Rows[fmt.Sprintf("%s[%d]", v.ItemsOf, i)].Output)
	}
	for _, item := range items {
		if !skip(before) || !a.StandsFor(item, take(item.Len())) {
			return false
		}
		before = ","
	}
	return string(data) == "]"
}
