package scheduler

import (
	"maps"
	"slices"
	"strings"
)

// Served is a text that changes whenever a role gains its first slot or loses its last, or Sick gives another answer.
func (f *Fleet) Served() string {
	words := slices.Sorted(maps.Keys(f.slots))
	for _, role := range slices.Sorted(maps.Keys(f.sick)) {
		executor, fault := f.Sick(role)
		words = append(words, "", role, executor, fault)
	}
	return strings.Join(words, "\n")
}
