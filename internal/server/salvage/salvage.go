// Package salvage copies all that is intact in a damaged store to a new one, as a restore would
// from a backup. A ledger is trusted from its start for as long as its chain holds, wherever its
// lines lie, so damage costs only the runs that it touches.
package salvage

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/internal/server/notebook"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// pauseReason is shown with each unfinished run.
const pauseReason = "it was salvaged from a damaged store, and steps may have run that its ledger doesn't show"

type salvage struct {
	from    Source
	to      *streams.Storage
	actor   string
	now     time.Time
	remains *store.Remains
	report  Report

	runs   map[string]*run
	pruned map[string]bool
	// intact has the blobs that have been read, and copied those that are in the new store.
	intact, copied map[blob]bool
}

// Copy fills an unused store. It takes effect all at once, at its end.
func Copy(ctx context.Context, from Source, to *streams.Storage, actor string) (Report, error) {
	s := &salvage{
		from: from, to: to, actor: actor, now: time.Now(), report: Report{Paused: []string{}, Lost: []Loss{}, Damage: []string{}},
		runs: map[string]*run{}, pruned: map[string]bool{}, intact: map[blob]bool{}, copied: map[blob]bool{},
	}
	err := s.copyAll(ctx)
	return s.report, err
}

func (s *salvage) copyAll(ctx context.Context) (err error) {
	if s.remains, err = store.ReadRemains(ctx, s.from["JOURNAL"], s.from["HISTORY"], s.from["SUMMARIES"]); err != nil {
		return err
	}
	ledgers := store.New(store.Config{
		Journal: s.to.Journal, History: s.to.History, Summaries: s.to.Summaries, Writer: rand.Text(),
		Retry: func(_ context.Context, err error) error { return err },
	})
	restoration, err := ledgers.Restore(ctx, rand.Text())
	if err != nil {
		return err
	}
	s.listDamage()
	if err := s.copySystem(ctx, restoration); err != nil {
		return err
	}
	var order []*run
	for _, id := range s.remains.Runs {
		if id != ledger.System && !s.pruned[id] {
			if s.runs[id], err = s.survey(ctx, id); err != nil {
				return err
			}
			order = append(order, s.runs[id])
		}
	}
	for _, r := range order {
		r.dropped = s.disowned(r)
		if err := s.copyRun(ctx, restoration, r); err != nil {
			return err
		}
		s.list(r)
	}
	if err := s.copyNotebooks(ctx); err != nil {
		return err
	}
	s.listScraps()
	const note = "from a damaged store"
	return restoration.Finish(ctx, event.SystemRestored(s.actor, note, s.report.Runs).In(ledger.System, s.now),
		func(run string) *ledger.Event { return event.RunRestored(s.actor, note).In(run, s.now) })
}

var errEnough = errors.New("no more lines are wanted")

// lines yields the kept lines of a ledger, after showing each to see, and then those of the events that more returns.
func (s *salvage) lines(ctx context.Context, r *run, see func(line) error, more func() []event.Event) ledger.Batches {
	return func(yield func([][]byte, error) bool) {
		var chain ledger.Chain
		wanted := true
		_, err := s.walk(ctx, r.id, func(l line) error {
			if err := see(l); err != nil {
				return err
			}
			if wanted = yield([][]byte{l.text}, nil); wanted && l.event.Seq < r.kept {
				return nil
			}
			chain = ledger.ChainAt(ledger.Tip{Run: r.id, Seq: l.event.Seq, Hash: ledger.Digest(l.text)})
			return errEnough
		})
		if !wanted {
			return
		}
		if chain.Seq() != r.kept {
			yield(nil, errors.Join(fmt.Errorf("the ledger of %s could not be copied", r.id), err))
			return
		}
		for _, e := range more() {
			if !yield([][]byte{chain.Append(e.In(r.id, s.now))}, nil) {
				return
			}
		}
	}
}

func (s *salvage) copyRun(ctx context.Context, to *store.Restoration, r *run) error {
	if r.kept == 0 || r.dropped {
		return nil
	}
	paused := false
	see := func(l line) error {
		paused = l.event.Type == ledger.RunPaused || paused && l.event.Type != ledger.RunResumed
		for _, v := range l.event.Blobs() {
			if err := s.copyBlob(ctx, blob{r.parent.BlobOwner(r.id), v.SHA256}); err != nil {
				return err
			}
		}
		return nil
	}
	pause := func() []event.Event {
		if r.sealed || paused {
			return nil
		}
		return []event.Event{event.RunPaused(s.actor, pauseReason, ledger.Amount{})}
	}
	// A sealed run that is added without its summary is in memory at the first start, which archives it again.
	summary := r.summary
	if !r.sealed || s.awaited(r) {
		summary = nil
	}
	return to.Add(ctx, r.id, s.lines(ctx, r, see, pause), summary)
}

func (s *salvage) copyBlob(ctx context.Context, b blob) error {
	if !s.intact[b] || s.copied[b] {
		return nil
	}
	s.copied[b] = true
	content, w := io.Pipe()
	defer content.Close()
	go func() { w.CloseWithError(streams.Blobs{Stream: s.from["BLOBS"]}.Copy(ctx, w, b.owner, b.digest)) }()
	return s.to.Blobs.PutFrom(ctx, b.owner, b.digest, content)
}

// copySystem also learns what was pruned. For that, and for tokens, stored plans and budgets, it believes the lines after a hole too.
func (s *salvage) copySystem(ctx context.Context, to *store.Restoration) error {
	r, err := s.survey(ctx, ledger.System)
	if err != nil {
		return err
	}
	var latest, kept system.System
	if latest.Restore(s.remains.State) == nil {
		s.notePruned(latest.Pruning())
	}
	later, laterPlans, laterBudgets := map[uint64]*ledger.Event{}, map[uint64]*ledger.Event{}, map[uint64]*ledger.Event{}
	for piece, err := range s.remains.Pieces(ctx, ledger.System) {
		if err != nil {
			return err
		}
		for _, text := range piece.Lines {
			e := new(ledger.Event)
			if json.Unmarshal(text, e) != nil {
				continue
			}
			s.notePruned(e.Data.Runs)
			if e.Seq > r.kept && (e.Type == ledger.TokenCreated || e.Type == ledger.TokenRevoked) {
				later[e.Seq] = e
			}
			if e.Seq > r.kept && strings.HasPrefix(string(e.Type), "plan.") {
				laterPlans[e.Seq] = e
			}
			if e.Seq > r.kept && (e.Type == ledger.BudgetSet || e.Type == ledger.BudgetRemoved || e.Type == ledger.SpendingCounted) {
				laterBudgets[e.Seq] = e
			}
		}
	}
	see := func(l line) error {
		return errors.Join(kept.Follow([][]byte{l.text}), s.copyPlan(ctx, l.event.Blobs()))
	}
	tokens := func() []event.Event { return kept.TokenChanges(&latest, later, s.actor) }
	var unread error
	more := func() (changes []event.Event) {
		changes, unread = s.planChanges(ctx, &kept, &latest, laterPlans)
		return slices.Concat(tokens(), changes, kept.BudgetChanges(&latest, laterBudgets, s.actor))
	}
	if r.kept > 0 {
		err = to.Add(ctx, r.id, s.lines(ctx, r, see, more), nil)
	} else if changes := more(); len(changes) > 0 {
		var chain ledger.Chain
		var lines [][]byte
		for _, e := range changes {
			lines = append(lines, chain.Append(e.In(r.id, s.now)))
		}
		err = to.Add(ctx, r.id, func(yield func([][]byte, error) bool) { yield(lines, nil) }, nil)
	}
	s.listSystem(r, len(kept.Tokens())+len(tokens()) > 0)
	return errors.Join(err, unread)
}

func (s *salvage) notePruned(runs []ledger.Pruned) {
	for _, p := range runs {
		s.pruned[p.Run] = true
	}
}

func (s *salvage) copyNotebooks(ctx context.Context) error {
	from := s.from["NOTEBOOKS"]
	for _, name := range from.keys {
		newest := from.byKey[name][len(from.byKey[name])-1]
		data, err := newest.read()
		if err != nil {
			return err
		}
		var book notebook.Book
		if err := pack.Unmarshal(data, &book); errors.Is(err, pack.ErrNewer) {
			return fmt.Errorf("notebook %s: %w", name, err)
		} else if err != nil {
			s.lose(Loss{Notebook: name, What: "all of it"})
			continue
		}
		if err := notebook.Restore(ctx, s.to.Notebooks, name, book); err != nil {
			return err
		}
		s.report.Notebooks++
		if newest.outdated {
			s.lose(Loss{Notebook: name, What: "its latest changes"})
		} else if len(from.damage) > 0 {
			s.lose(Loss{Notebook: name, What: "perhaps its latest changes"})
		}
	}
	return nil
}
