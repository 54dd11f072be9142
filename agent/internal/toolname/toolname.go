// Package toolname reads the lists by which a role picks out tools, so that
// approvals and guardrails can't take one list two ways.
package toolname

import (
	"slices"
	"strings"
)

// List has names of tools. One that ends in * stands for all that start that way.
type List []string

// Has reports whether the list picks out that tool.
func (l List) Has(tool string) bool {
	return slices.ContainsFunc(l, func(entry string) bool {
		prefix, open := strings.CutSuffix(entry, "*")
		return tool == entry || open && strings.HasPrefix(tool, prefix)
	})
}

// Missing returns the first name without a * that is no tool's.
func (l List) Missing(exists func(tool string) bool) (name string, ok bool) {
	for _, entry := range l {
		if !strings.HasSuffix(entry, "*") && !exists(entry) {
			return entry, true
		}
	}
	return "", false
}
