package gateway

import (
	"slices"
	"strings"
)

// Functions are the parts of a program that run once, and are passed over when it starts again. The calls that one made
// are then not asked for, and their recordings must not answer another's. A request doesn't say
// which it is from, so all there is to go by is which were running when it came.
type Functions interface {
	// Running names the innermost of those that are. A name starts with that of the function around it, and a slash.
	Running() []string
	// Saved reports whether one has finished in an earlier attempt.
	Saved(name string) bool
}

type noFunctions struct{}

func (noFunctions) Running() []string { return nil }
func (noFunctions) Saved(string) bool { return false }

// fit is how sure it is that a recording is the reply to an equal request.
type fit int

const (
	unfit fit = iota
	mayFit
	fits
)

// fit would rather pay again than give a function that runs anew the reply of one that was saved.
func (r *recording) fit(f Functions, running []string) fit {
	switch {
	case !slices.ContainsFunc(r.During, f.Saved):
		return fits
	case r.Twin:
		return unfit // the saved one may have had either
	case slices.ContainsFunc(running, func(name string) bool { return slices.Contains(r.During, name) }):
		return fits
	}
	for _, name := range running {
		if !slices.ContainsFunc(r.During, func(inner string) bool { return strings.HasPrefix(inner, name+"/") }) {
			return unfit
		}
	}
	return mayFit // it may be from code that only ran beside the saved one
}
