package api

import (
	"encoding/json"
	"hash/fnv"
	"slices"
	"strconv"
	"strings"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/runs"
)

// A run's rows are cut into at most maxPages pages, so that their tags fit in a URL.
const minPageSize, maxPages = 16, 256

// rowPage is some consecutive rows. Steps is left out if the caller has them.
type rowPage struct {
	Tag   string          `json:"tag"`
	Steps json.RawMessage `json:"steps,omitempty"`
}

// rows sends only the pages of a run's steps that differ from the caller's.
// Comparing content, and not following the ledger, also catches what no event
// records, such as what a step is doing, and needs no memory of the caller.
func (a *api) rows(r request, id string) error {
	run, err := r.svc.Run(r.Context(), id, true)
	if err != nil {
		return err
	}
	have := strings.Split(r.URL.Query().Get("have"), ".")
	pages := []rowPage{}
	for steps := range slices.Chunk(run.Steps, max(minPageSize, len(run.Steps)/maxPages+1)) {
		encoded, err := jsonv.Marshal(steps)
		if err != nil {
			return err
		}
		hash := fnv.New64a()
		_, _ = hash.Write(encoded)
		page := rowPage{Tag: strconv.FormatUint(hash.Sum64(), 36)}
		if i := len(pages); i >= len(have) || have[i] != page.Tag {
			page.Steps = encoded
		}
		pages = append(pages, page)
	}
	run.Steps, run.Output = nil, nil
	return r.respond(struct {
		Run   runs.Run  `json:"run"`
		Pages []rowPage `json:"pages"`
	}{run, pages}, nil)
}
