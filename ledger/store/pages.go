package store

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/ledger"
)

const (
	// pageBytes is the size past which a page is split: about a thousand runs.
	pageBytes = 64 << 10
	// filterBytes is the most that the contents gives to filters. The oldest pages do without.
	filterBytes = 256 << 10
	// pagesKept is how many pages stay in memory, besides those that have changed.
	pagesKept = 8

	contentsKey = "contents"
)

func pageKey(seq uint64) string { return fmt.Sprint("page.", seq) }

// errReload says that the catalog's stream is not as it was read.
var errReload = errors.New("another orchestrator keeps changing the catalog")

// contents is the record that says which pages make up the catalog. Pages are never changed, only
// replaced, and count from when a contents names them, so a save takes effect whole or not at all.
type contents struct {
	// Through is the sequence of SUMMARIES up to which every root run is in a page.
	Through uint64 `json:"through"`
	// Pages are oldest first, and don't overlap.
	Pages []*page `json:"pages,omitempty"`
	// Replaced are the sequences of pages that are to be removed once this record is stored.
	Replaced []uint64 `json:"replaced,omitempty"`
}

// page describes a record that holds listings, oldest first.
type page struct {
	// Seq is the record's sequence, or 0 while the page has changes that are not stored.
	Seq uint64 `json:"seq"`
	// Sum is the record's checksum. After a damaged copy has led the stream, copies may differ in what they have at Seq.
	Sum uint32 `json:"sum"`
	// Oldest has the id and creation of its first listing.
	Oldest   Listing  `json:"oldest"`
	Statuses []string `json:"statuses"`
	// Filter, if the contents has none, is made when a list by name or label first reads the page.
	Filter filter `json:"filter,omitempty"`

	listings []Listing // nil unless the page is in memory
	words    *words    // nil until a search has read the page
}

// pages is the catalog as it is stored, with the changes since. It is not safe for concurrent use.
type pages struct {
	contents
	stream Stream

	at, last uint64   // the sequences of the contents, and of the stream's last record
	unused   []uint64 // pages that the stored contents doesn't name, and that may still be there
	recent   []*page  // those in memory that have not changed, last read last
	broken   bool     // a page is missing or damaged
}

// loadPages reads the latest contents. If that is damaged, or is the one at sequence
// unusable, the catalog starts again from nothing.
func loadPages(ctx context.Context, stream Stream, unusable uint64) (*pages, error) {
	p := &pages{stream: stream}
	var err error
	if p.last, err = stream.Last(ctx); err != nil {
		return nil, err
	}
	var latest []byte
	for p.at < p.last {
		seq, data, err := stream.Next(ctx, contentsKey, p.at+1)
		if errors.Is(err, ledger.ErrDamaged) {
			latest = nil
			break
		}
		if err != nil {
			return nil, err
		}
		if seq == 0 || seq > p.last {
			break
		}
		p.at, latest = seq, data
	}
	err = pack.Unmarshal(latest, &p.contents)
	if errors.Is(err, pack.ErrNewer) {
		return nil, fmt.Errorf("the catalog of runs can't be read: %w", err)
	}
	if err != nil || p.at == unusable {
		p.contents = contents{}
		if p.last == 0 {
			return p, nil
		}
		if err := stream.Purge(ctx, p.last); err != nil {
			return nil, err
		}
		return p, stream.ErasePurged(ctx, p.last)
	}
	p.unused, p.Replaced = p.Replaced, nil
	for seq := p.at + 1; seq <= p.last; seq++ { // left by a save that was cut short
		p.Replaced = append(p.Replaced, seq)
	}
	return p, nil
}

// place returns the index of the page that has l or would take it, or -1 if l is older than all.
func (p *pages) place(l Listing) int {
	i, first := slices.BinarySearchFunc(p.Pages, l, func(pg *page, l Listing) int { return pg.Oldest.Compare(l) })
	if first {
		return i
	}
	return i - 1
}

func (p *pages) read(ctx context.Context, pg *page) ([]Listing, error) {
	if pg.listings != nil {
		return pg.listings, nil
	}
	seq, data, err := p.stream.Next(ctx, "", pg.Seq)
	if err != nil && !errors.Is(err, ledger.ErrDamaged) {
		return nil, err
	}
	if seq != pg.Seq || crc32.ChecksumIEEE(data) != pg.Sum || pack.Unmarshal(data, &pg.listings) != nil || len(pg.listings) == 0 {
		p.broken = true
		return nil, errReload
	}
	p.keep(pg)
	return pg.listings, nil
}

func (p *pages) keep(pg *page) {
	if p.recent = append(p.recent, pg); len(p.recent) > pagesKept {
		p.recent[0].listings = nil
		p.recent = slices.Delete(p.recent, 0, 1)
	}
}

// find reads only the pages that their statuses, their filters and earlier searches don't rule out.
func (p *pages) find(ctx context.Context, q Query) (found []Listing, err error) {
	from := len(p.Pages) - 1
	if q.Before != nil {
		from = p.place(*q.Before)
	}
	labels := labelDigests(q.Labels)
	wanted := labels
	if q.Plan != "" {
		wanted = append(slices.Clip(labels), nameDigest(q.Plan))
	}
	for _, pg := range slices.Backward(p.Pages[:from+1]) {
		if q.Status != "" && !slices.Contains(pg.Statuses, q.Status) || !pg.Filter.mayHave(wanted) ||
			q.Search != "" && pg.words != nil && !pg.words.mayMatch(q.Search) {
			continue
		}
		listings, err := p.read(ctx, pg)
		if err != nil {
			return nil, err
		}
		if q.Search != "" && pg.words == nil {
			pg.words = wordsOf(listings)
		}
		if len(wanted) > 0 && pg.Filter == nil {
			pg.Filter = filterOf(listings)
		}
		for _, l := range slices.Backward(listings) {
			if q.Before != nil && l.Compare(*q.Before) >= 0 || !l.hasLabels(labels) || !q.keepsButForLabels(l) {
				continue
			}
			if found = append(found, l); len(found) == q.Limit {
				return found, nil
			}
		}
	}
	return found, nil
}

// add puts listings in their pages, unless they are there.
func (p *pages) add(ctx context.Context, listings []Listing) error {
	return p.edit(ctx, listings, func(page, more []Listing) []Listing {
		page = slices.Concat(page, more)
		slices.SortFunc(page, Listing.Compare)
		return slices.Compact(page)
	})
}

// remove takes listings out of their pages, if they are there.
func (p *pages) remove(ctx context.Context, listings []Listing) error {
	return p.edit(ctx, listings, func(page, gone []Listing) []Listing {
		return slices.DeleteFunc(slices.Clone(page), func(l Listing) bool {
			_, found := slices.BinarySearchFunc(gone, l, Listing.Compare)
			return found
		})
	})
}

// edit calls change once for each page that any of the listings belong in, with those in order.
func (p *pages) edit(ctx context.Context, listings []Listing, change func(page, own []Listing) []Listing) error {
	slices.SortFunc(listings, Listing.Compare)
	if len(p.Pages) == 0 {
		p.Pages = paginate(change(nil, listings))
		return nil
	}
	for len(listings) > 0 {
		i, n := max(p.place(listings[0]), 0), len(listings)
		if i+1 < len(p.Pages) {
			n, _ = slices.BinarySearchFunc(listings, p.Pages[i+1].Oldest, Listing.Compare)
		}
		old := p.Pages[i]
		before, err := p.read(ctx, old)
		if err != nil {
			return err
		}
		if after := change(before, listings[:n]); len(after) != len(before) {
			if old.Seq != 0 {
				p.Replaced = append(p.Replaced, old.Seq)
			}
			p.recent = slices.DeleteFunc(p.recent, func(pg *page) bool { return pg == old })
			if p.Pages = slices.Replace(p.Pages, i, i+1, paginate(after)...); len(p.Pages) == 0 {
				return nil
			}
		}
		listings = listings[n:]
	}
	return nil
}

// paginate leaves room in a page that it cuts off, for the runs of its time that have yet to end.
func paginate(listings []Listing) (made []*page) {
	left := 0
	for _, l := range listings {
		left += l.weight()
	}
	var pg *page
	size := 0
	for _, l := range listings {
		if pg == nil || size >= pageBytes*3/4 && size+left > pageBytes {
			pg, size = &page{Oldest: Listing{Run: l.Run, Created: l.Created}}, 0
			made = append(made, pg)
		}
		pg.listings = append(pg.listings, l)
		if !slices.Contains(pg.Statuses, l.Status) {
			pg.Statuses = append(pg.Statuses, l.Status)
		}
		size, left = size+l.weight(), left-l.weight()
	}
	return made
}

// weight is about a listing's bytes. The longest count for less than half of theirs, so that
// they don't make more pages than the contents can name, and such a page is still far below maxRecord.
func (l Listing) weight() int {
	const framing = 40
	return min(framing+len(l.Name)+len(l.Title)+len(l.Labels), pageBytes/64)
}

// save stores the pages that have changed, then the contents, and then removes what they replace.
func (p *pages) save(ctx context.Context, through uint64) error {
	if err := p.removeUnused(ctx); err != nil {
		return err
	}
	for _, pg := range p.Pages {
		if pg.Seq != 0 {
			continue
		}
		data := pack.Marshal(pg.listings)
		if err := p.append(ctx, pageKey(p.last+1), data); err != nil {
			return err
		}
		pg.Seq, pg.Sum, pg.Filter = p.last, crc32.ChecksumIEEE(data), filterOf(pg.listings)
		p.keep(pg)
	}
	if err := p.append(ctx, contentsKey, pack.Marshal(contents{through, p.described(), p.Replaced})); err != nil {
		return err
	}
	p.at, p.Through, p.unused, p.Replaced = p.last, through, p.Replaced, nil
	return p.removeUnused(ctx)
}

// described returns the pages as the contents has them.
func (p *pages) described() []*page {
	described, room := slices.Clone(p.Pages), filterBytes
	for i, pg := range slices.Backward(described) {
		if room -= len(pg.Filter); room < 0 {
			bare := *pg
			bare.Filter, described[i] = nil, &bare
		}
	}
	return described
}

// append is fenced as the journal is, so two owners can't make a catalog of each other's records.
func (p *pages) append(ctx context.Context, key string, data []byte) error {
	stored, err := p.stream.AppendAfter(ctx, p.last, key, data)
	if err != nil {
		return err
	}
	if !stored {
		return errReload
	}
	p.last++
	return nil
}

// removeUnused takes the earlier contents too. Nothing may be left of a page, because a run that it names may be pruned later.
func (p *pages) removeUnused(ctx context.Context) error {
	if p.at <= 1 {
		return nil
	}
	keys := []string{contentsKey}
	for _, seq := range p.unused {
		keys = append(keys, pageKey(seq))
	}
	err := p.stream.Erase(ctx, p.at-1, keys...)
	if err == nil {
		p.unused = nil
	}
	return err
}
