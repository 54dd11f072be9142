package salvage

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Report says what a salvage copied, and what it could not.
type Report struct {
	Runs      int `json:"runs"`
	Notebooks int `json:"notebooks"`
	// Paused lists the runs that are unfinished in the new store.
	Paused []string `json:"paused"`
	Lost   []Loss   `json:"lost"`
	// Damage says what is wrong with the old store. Records that are gone may have held more than Lost can name.
	Damage []string `json:"damage"`
}

// Loss is what one run, notebook or file of the data folder has lost, or may have.
type Loss struct {
	Run      string `json:"run,omitempty"`
	Notebook string `json:"notebook,omitempty"`
	File     string `json:"file,omitempty"`
	What     string `json:"what"`
	// Kept counts the run's events that were copied, and Blobs has the digests of those of its blobs that were not.
	Kept  uint64   `json:"kept,omitempty"`
	Blobs []string `json:"blobs,omitempty"`
}

func (s *salvage) lose(l Loss) { s.report.Lost = append(s.report.Lost, l) }

func (s *salvage) listDamage() {
	for _, kind := range streams.Durable {
		s.report.Damage = append(s.report.Damage, s.from[kind].damage...)
	}
	s.report.Damage = append(s.report.Damage, s.remains.Gaps...)
}

// endsInDoubt reports whether a ledger that has no seal may have had more lines than any record shows.
// A run's last segment may be all that is left of its end, so HISTORY counts too, unless the journal has the run.
func (s *salvage) endsInDoubt(r *run) bool {
	return len(s.from["JOURNAL"].damage)+len(s.remains.Gaps) > 0 || len(s.from["HISTORY"].damage) > 0 && !s.remains.Live(r.id)
}

func (s *salvage) list(r *run) {
	loss := Loss{Run: r.id, Kept: r.kept}
	switch {
	case r.kept == 0:
		loss.What = "all of it"
	case r.dropped:
		loss.What, loss.Kept = fmt.Sprintf("all of it, because run %s has lost the event that started it", r.parent.Run), 0
	case r.sealed && len(r.lostBlobs) > 0:
		loss.Blobs = slices.Compact(slices.Sorted(slices.Values(r.lostBlobs)))
		loss.What = fmt.Sprintf("%d of its large values or logs; its ledger is whole", len(loss.Blobs))
	case !r.sealed && (r.known > r.kept || r.summary != nil):
		loss.What = fmt.Sprintf("its events after the first %d", r.kept)
	case !r.sealed && s.endsInDoubt(r):
		loss.What = fmt.Sprintf("any events after the first %d", r.kept)
	}
	if loss.What != "" && r.summary != nil && !r.sealed {
		loss.What += " (it had ended: " + r.summary.Status + ")"
	}
	if loss.Kept == 0 && r.summary != nil && r.summary.Key != "" {
		loss.What += "; its submit key is free, so repeating the submission runs it again"
	}
	if loss.What != "" {
		s.lose(loss)
	}
	if loss.Kept > 0 {
		s.report.Runs++
	}
	if loss.Kept > 0 && !r.sealed {
		s.report.Paused = append(s.report.Paused, r.id)
	}
}

func (s *salvage) listSystem(r *run, hasTokens bool) {
	loss := Loss{Run: r.id, Kept: r.kept, What: fmt.Sprintf("its events after the first %d", r.kept)}
	if r.known == r.kept {
		if !s.endsInDoubt(r) {
			return
		}
		loss.What = strings.Replace(loss.What, "its", "any", 1)
	}
	if hasTokens {
		loss.What += "; a token that they revoked may be valid again, so check `orchestrator token list`"
	}
	// Whether or not any is left, since the only event of one may be what was lost.
	loss.What += "; a budget that they set, or spending that they counted, may be missing, so check `orchestrator budget list`"
	s.lose(loss)
}

// These find names in damaged bytes.
var (
	runInScrap      = regexp.MustCompile(`(?:"run":"|\.history\.run\.|\.summaries\.)([a-z0-9]{16})`)
	notebookInScrap = regexp.MustCompile(`\.notebooks\.([A-Za-z0-9_-]{1,64})`)
)

// listScraps names what no intact record speaks of. The damage may lie in a name, so it can't be sure.
func (s *salvage) listScraps() {
	const what = "all of it, if the damaged record that names it is right"
	listed := map[string]bool{ledger.System: true}
	for _, kind := range []string{"JOURNAL", "HISTORY", "SUMMARIES"} {
		for _, scrap := range s.from[kind].scraps {
			for _, match := range runInScrap.FindAllSubmatch(scrap, -1) {
				if id := string(match[1]); runs.IsID(id) && s.runs[id] == nil && !s.pruned[id] && !listed[id] {
					listed[id] = true
					s.lose(Loss{Run: id, What: what})
				}
			}
		}
	}
	for _, scrap := range s.from["NOTEBOOKS"].scraps {
		if match := notebookInScrap.FindSubmatch(scrap); match != nil && s.from["NOTEBOOKS"].byKey[string(match[1])] == nil {
			s.lose(Loss{Notebook: string(match[1]), What: what})
		}
	}
}
