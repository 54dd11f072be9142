package store

import (
	"cmp"
	"slices"
	"strings"
)

// Listing is what a list picks and orders a run by. Only root runs have one.
type Listing struct {
	Run    string `json:"r"`
	Name   string `json:"n,omitempty"`
	Status string `json:"s,omitempty"`
	// Created is in microseconds since 1970.
	Created int64 `json:"c"`
}

// Compare orders listings from the oldest to the newest.
func (l Listing) Compare(other Listing) int {
	return cmp.Or(cmp.Compare(l.Created, other.Created), strings.Compare(l.Run, other.Run))
}

// Listing is the summary's entry in the catalog.
func (s *Summary) Listing() Listing {
	return Listing{Run: s.Run, Name: s.Name, Status: s.Status, Created: s.Created.UnixMicro()}
}

// Query picks the newest runs that pass its filters. An empty filter passes all.
type Query struct {
	Limit int
	// Before passes the runs that are older than it.
	Before *Listing
	Status string
	// Search, in lower case, is part of a run's name or the start of its id.
	Search string
}

// Keeps reports whether a run passes Status and Search.
func (q *Query) Keeps(l Listing) bool {
	return (q.Status == "" || l.Status == q.Status) &&
		(strings.HasPrefix(l.Run, q.Search) || strings.Contains(strings.ToLower(l.Name), q.Search))
}

// idLetters of each id tell nearly all runs apart.
const idLetters = 5

// words is all that a search needs to rule a page out, in a few bytes a run: each name once, and the start of each id.
type words struct{ names, ids string }

func wordsOf(listings []Listing) *words {
	names, ids := make([]string, len(listings)), make([]byte, 0, len(listings)*(1+idLetters))
	for i, l := range listings {
		names[i] = l.Name
		ids = append(append(ids, ' '), l.Run[:min(len(l.Run), idLetters)]...)
	}
	slices.Sort(names)
	return &words{strings.ToLower(strings.Join(slices.Compact(names), "\n")), string(ids)}
}

func (w *words) mayMatch(search string) bool {
	return strings.Contains(w.names, search) || strings.Contains(w.ids, " "+search[:min(len(search), idLetters)])
}
