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
	Title  string `json:"t,omitempty"`
	Status string `json:"s,omitempty"`
	// Created is in microseconds since 1970.
	Created int64 `json:"c"`
	// Labels has the digest of each, in order, so that long ones cost the catalog no more than short ones. Only an archived run's is set.
	Labels string `json:"l,omitempty"`
}

// Compare orders listings from the oldest to the newest.
func (l Listing) Compare(other Listing) int {
	return cmp.Or(cmp.Compare(l.Created, other.Created), strings.Compare(l.Run, other.Run))
}

// Listing is the summary's entry in the catalog.
func (s *Summary) Listing() Listing {
	return Listing{
		Run: s.Run, Name: s.Name, Title: s.Title, Status: s.Status, Created: s.Created.UnixMicro(),
		Labels: strings.Join(labelDigests(s.Labels), ""),
	}
}

// Query picks the newest runs that pass its filters. An empty filter passes all.
type Query struct {
	Limit int
	// Before passes the runs that are older than it.
	Before *Listing
	Status string
	// Search, in lower case, is part of a run's name or title, or the start of its id.
	Search string
	// Plan is a run's whole name.
	Plan string
	// Labels passes the runs that have them all.
	Labels map[string]string
}

// Keeps reports whether a run with those labels passes every filter but Before.
func (q *Query) Keeps(l Listing, labels map[string]string) bool {
	for key, want := range q.Labels {
		if value, has := labels[key]; !has || value != want {
			return false
		}
	}
	return q.keepsButForLabels(l)
}

func (q *Query) keepsButForLabels(l Listing) bool {
	return (q.Status == "" || l.Status == q.Status) && (q.Plan == "" || l.Name == q.Plan) &&
		(strings.HasPrefix(l.Run, q.Search) || strings.Contains(strings.ToLower(l.Name), q.Search) || strings.Contains(strings.ToLower(l.Title), q.Search))
}

func (l Listing) hasLabels(digests []string) bool {
	return !slices.ContainsFunc(digests, func(digest string) bool { return !strings.Contains(l.Labels, digest) })
}

// idLetters of each id tell nearly all runs apart.
const idLetters = 5

// words is all that a search needs to rule a page out: each name and title once, and the start of each id.
type words struct{ names, ids string }

func wordsOf(listings []Listing) *words {
	names, ids := make([]string, 0, 2*len(listings)), make([]byte, 0, len(listings)*(1+idLetters))
	for _, l := range listings {
		names = append(names, l.Name, l.Title)
		ids = append(append(ids, ' '), l.Run[:min(len(l.Run), idLetters)]...)
	}
	slices.Sort(names)
	return &words{strings.ToLower(strings.Join(slices.Compact(names), "\n")), string(ids)}
}

func (w *words) mayMatch(search string) bool {
	return strings.Contains(w.names, search) || strings.Contains(w.ids, " "+search[:min(len(search), idLetters)])
}
