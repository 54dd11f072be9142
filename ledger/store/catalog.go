package store

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/ledger"
)

const (
	// saveAfter is how many summaries are worth the syncs of a save. Fewer are read at the next start.
	saveAfter = 32
	// followAtOnce bounds how long reading summaries keeps others from the catalog.
	followAtOnce = 2048
)

// Catalog is the archived root runs in order of creation, so that a list costs what it returns.
//
// It is derived from SUMMARIES. What is stored of it says how far it reaches there, and the rest is read
// when it is first needed. So a catalog that is behind, missing or damaged loses nothing, and a store that
// has none gains one. It is for the journal's owner, and is safe for concurrent use.
type Catalog struct {
	store  *Store
	stream Stream

	lock    chan struct{} // held over I/O, so that waiting for it must heed a context
	pages   *pages        // nil until it is needed
	through uint64        // every root run up to this sequence of SUMMARIES is in pages or pending
	whole   bool          // so is every later one
	added   uint64        // summaries given to Add since through last moved
	pending []Listing
	pruned  map[string]bool // by the latest Remove, whose summaries may still be there
}

// NewCatalog returns the catalog of s that is kept on a stream. It reads nothing yet.
func NewCatalog(s *Store, stream Stream) *Catalog {
	return &Catalog{store: s, stream: stream, lock: make(chan struct{}, 1)}
}

func (c *Catalog) locked(ctx context.Context, f func() error) error {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
		return f()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// use calls f with the pages loaded. It calls f again if they prove to be out of date or damaged.
func (c *Catalog) use(ctx context.Context, f func() error) error {
	return c.locked(ctx, func() (err error) {
		var unusable uint64
		for range 4 {
			if c.pages == nil {
				if c.pages, err = loadPages(ctx, c.stream, unusable); err != nil {
					c.pages = nil
					return err
				}
				c.through, c.whole = c.pages.Through, false
			}
			if err = f(); !errors.Is(err, errReload) {
				break
			}
			if c.pages.broken {
				unusable = c.pages.at
			}
			c.pages, c.added = nil, 0
		}
		return err
	})
}

// Add takes the summaries that Store.Archive has just stored. It does no I/O.
func (c *Catalog) Add(ctx context.Context, summaries []*Summary) error {
	return c.locked(ctx, func() error {
		c.added += uint64(len(summaries))
		for _, sum := range summaries {
			c.note(sum)
		}
		return nil
	})
}

func (c *Catalog) note(sum *Summary) {
	if sum.Parent == nil && !c.pruned[sum.Run] {
		c.pending = append(c.pending, sum.Listing())
	}
}

func (c *Catalog) addPending(ctx context.Context) error {
	err := c.pages.add(ctx, c.pending)
	if err == nil {
		c.pending = nil
	}
	return err
}

// follow reads at most count of the summaries that the catalog has not reached.
func (c *Catalog) follow(ctx context.Context, count uint64) error {
	last, err := c.store.summaries.Last(ctx)
	if err != nil {
		return err
	}
	for ; count > 0 && c.through < last; count-- {
		seq, data, err := c.store.summaries.Next(ctx, "", c.through+1)
		if err != nil {
			return err
		}
		if seq == 0 { // the rest were pruned
			c.through, c.added = last, 0
			break
		}
		sum, err := readSummary(seq, data)
		if err != nil {
			return err
		}
		c.note(sum)
		c.through, c.added = seq, 0
	}
	c.whole = c.whole || c.through >= last
	return nil
}

// save does nothing if little has changed.
func (c *Catalog) save(ctx context.Context) error {
	if c.through < c.pages.Through+saveAfter {
		return nil
	}
	if err := c.addPending(ctx); err != nil {
		return err
	}
	return c.pages.save(ctx, c.through)
}

// CatchUp reads the summaries that earlier owners stored after they last saved the catalog.
// It saves as it goes, so that a later call carries on from where this one is cut short.
func (c *Catalog) CatchUp(ctx context.Context) error {
	return c.whenWhole(ctx, func() error { return nil })
}

func (c *Catalog) whenWhole(ctx context.Context, f func() error) (err error) {
	for done := false; !done && err == nil; {
		err = c.use(ctx, func() error {
			if !c.whole {
				if err := c.follow(ctx, followAtOnce); err != nil {
					return err
				}
				// Runs must be listed on a full disk too, so a save may fail.
				if err := c.save(ctx); errors.Is(err, errReload) {
					return err
				}
			}
			if !c.whole {
				return nil
			}
			err := f()
			done = err == nil
			return err
		})
	}
	return err
}

// Save stores the catalog, if enough has been archived since it last was. It must not be called between
// a Store.Archive and its Add. confirm must prove, by a new commit, that the caller still owns the journal.
func (c *Catalog) Save(ctx context.Context, confirm func(context.Context) error) error {
	last, err := c.store.summaries.Last(ctx)
	if err != nil {
		return err
	}
	due := false
	if err := c.use(ctx, func() error { due = last >= c.pages.Through+saveAfter; return nil }); err != nil || !due {
		return err
	}
	if err := confirm(ctx); err != nil {
		return err
	}
	return c.use(ctx, func() error {
		// No later owner has written up to last, and an earlier one can only have added runs that this one
		// archives too. So if as many were added as the stream has gained, they need not be read back.
		if c.whole && c.through+c.added == last {
			c.through, c.added = last, 0
		} else if err := c.follow(ctx, c.added+followAtOnce); err != nil {
			return err
		}
		return c.save(ctx)
	})
}

// Find returns the archived runs that q picks, newest first.
func (c *Catalog) Find(ctx context.Context, q Query) (found []Listing, err error) {
	err = c.whenWhole(ctx, func() (err error) {
		if err = c.addPending(ctx); err == nil {
			found, err = c.pages.find(ctx, q)
		}
		return err
	})
	return found, err
}

// Summary returns that of a run which Find returned, or nil if the run has since been pruned.
func (c *Catalog) Summary(ctx context.Context, run string) (*Summary, error) {
	sum, err := c.store.Summary(ctx, run)
	if sum != nil || err != nil {
		return sum, err
	}
	pruned := false
	if err := c.locked(ctx, func() error { pruned = c.pruned[run]; return nil }); err != nil || pruned {
		return nil, err
	}
	seq, _, err := c.store.history.Next(ctx, segmentKey(run), 1)
	if seq != 0 {
		err = fmt.Errorf("%w: run %s has lost its summary", ledger.ErrDamaged, run)
	}
	return nil, err
}

// Remove takes runs out of the catalog, and removes the records that named them. It
// must come before Store.Remove, because it finds them by their summaries. It may be repeated.
func (c *Catalog) Remove(ctx context.Context, runs []ledger.Pruned) error {
	pruned := map[string]bool{}
	var listings []Listing
	for _, p := range runs {
		pruned[p.Run] = true
		sum, err := c.store.Summary(ctx, p.Run)
		if err != nil && !errors.Is(err, ledger.ErrDamaged) && !errors.Is(err, pack.ErrNewer) {
			return err
		}
		if sum != nil && sum.Parent == nil {
			listings = append(listings, sum.Listing())
		}
	}
	return c.use(ctx, func() error {
		c.pruned = pruned
		c.pending = slices.DeleteFunc(c.pending, func(l Listing) bool { return pruned[l.Run] })
		if err := errors.Join(c.addPending(ctx), c.pages.remove(ctx, listings)); err != nil {
			return err
		}
		if len(c.pages.Replaced) == 0 {
			return c.pages.removeUnused(ctx)
		}
		return c.pages.save(ctx, c.through)
	})
}
