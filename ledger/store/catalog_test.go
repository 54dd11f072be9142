package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// metered is a real stream that counts its reads and appends, and crashes when it runs out of writes.
type metered struct {
	store.Stream
	reads, appends int
	writesLeft     *int
}

func (m *metered) Next(ctx context.Context, key string, from uint64) (uint64, []byte, error) {
	m.reads++
	return m.Stream.Next(ctx, key, from)
}

func (m *metered) crashed() bool {
	if m.writesLeft == nil {
		return false
	}
	*m.writesLeft--
	return *m.writesLeft < 0
}

func (m *metered) AppendAfter(ctx context.Context, last uint64, key string, data []byte) (bool, error) {
	if m.crashed() {
		return false, errCrash
	}
	m.appends++
	return m.Stream.AppendAfter(ctx, last, key, data)
}

func (m *metered) Erase(ctx context.Context, through uint64, keys ...string) error {
	if m.crashed() {
		return errCrash
	}
	return m.Stream.Erase(ctx, through, keys...)
}

// archive is an installation's finished runs, with the root runs that a list should have.
type archive struct {
	*testing.T
	storage *streams.Storage
	random  *rand.Rand
	made    int
	roots   []store.Listing
	labels  map[string]map[string]string // by run
}

func newArchive(t *testing.T) *archive {
	t.Parallel()
	return &archive{T: t, storage: bustest.Storage(t, bustest.Start(t, 1).Config()), random: rand.New(rand.NewPCG(1, 2)), labels: map[string]map[string]string{}}
}

// cataloguer is an owner's catalog.
type cataloguer struct {
	*store.Catalog
	ledgers          *store.Store
	summaries, pages *metered
}

func (a *archive) start() cataloguer {
	c := cataloguer{summaries: &metered{Stream: a.storage.Summaries}, pages: &metered{Stream: a.storage.Catalog}}
	c.ledgers = store.New(store.Config{Journal: a.storage.Journal, History: a.storage.History, Summaries: c.summaries})
	c.Catalog = store.NewCatalog(c.ledgers, c.pages)
	return c
}

func (c cataloguer) reads() int {
	n := c.summaries.reads + c.pages.reads
	c.summaries.reads, c.pages.reads = 0, 0
	return n
}

func stillOwner(context.Context) error { return nil }

// end stores the summaries of n runs. Names are long, so that few runs fill many pages.
func (a *archive) end(n int, change func(i int, sum *store.Summary)) (ended []*store.Summary) {
	var records []store.Record
	for i := range n {
		a.made++
		sum := &store.Summary{
			Run: fmt.Sprintf("%016x", a.random.Uint64()), Name: "Nightly " + strings.Repeat("=", 700), Status: "succeeded",
			Created: time.Unix(int64(a.made), 0),
		}
		if change != nil {
			change(i, sum)
		}
		if sum.Parent == nil {
			a.roots, a.labels[sum.Run] = append(a.roots, sum.Listing()), sum.Labels
		}
		ended, records = append(ended, sum), append(records, store.Record{Key: sum.Run, Data: pack.Marshal(sum)})
	}
	expect.NoError(a, a.storage.Summaries.AppendOnce(a.Context(), records...))
	slices.SortFunc(a.roots, func(x, y store.Listing) int { return y.Compare(x) })
	return ended
}

// varied gives some runs a parent, labels, a title, another outcome or name, or a start long before their end.
func (a *archive) varied(_ int, sum *store.Summary) {
	if n := a.random.IntN(40); n < 8 {
		sum.Title, sum.Labels = fmt.Sprint("Öl ", n), map[string]string{"team": []string{"web", "webs", ""}[n%3], fmt.Sprint("n", n%2): "x"}
	}
	switch a.random.IntN(12) {
	case 0, 1:
		sum.Parent = &ledger.Lineage{Run: "parent", Root: "parent"}
	case 2:
		sum.Status = "failed"
	case 3:
		sum.Name = fmt.Sprint("Äpfel-", a.random.IntN(30))
	case 4:
		sum.Created = time.Unix(a.random.Int64N(int64(a.made)), 0)
	}
}

func (a *archive) prune(c cataloguer, doomed []store.Listing) error {
	var runs []ledger.Pruned
	for _, l := range doomed {
		runs = append(runs, ledger.Pruned{Run: l.Run})
	}
	if err := c.Remove(a.Context(), runs); err != nil {
		return err
	}
	for _, p := range runs {
		expect.NoError(a, a.storage.Summaries.Erase(a.Context(), 0, p.Run))
		a.roots = slices.DeleteFunc(a.roots, func(l store.Listing) bool { return l.Run == p.Run })
	}
	return nil
}

func (a *archive) wantFound(c cataloguer, q store.Query) {
	a.Helper()
	var want []store.Listing
	for _, l := range a.roots {
		named := strings.HasPrefix(l.Run, q.Search) || strings.Contains(strings.ToLower(l.Name+"\n"+l.Title), q.Search)
		for key, value := range q.Labels {
			has, ok := a.labels[l.Run][key]
			named = named && ok && has == value
		}
		if named && (q.Plan == "" || q.Plan == l.Name) && (q.Status == "" || q.Status == l.Status) && (q.Before == nil || l.Compare(*q.Before) < 0) && len(want) < q.Limit {
			want = append(want, l)
		}
	}
	found, err := c.Find(a.Context(), q)
	expect.NoError(a, err)
	if !slices.Equal(found, want) {
		a.Fatalf("%.200s found %d runs, which are not the %d wanted", fmt.Sprint(q), len(found), len(want))
	}
}

var everything = store.Query{Limit: 1 << 30}

// stored is all that the catalog's stream holds, and the number of its records.
func (a *archive) stored() (all []byte, records int) {
	for from := uint64(1); ; records++ {
		seq, data, err := a.storage.Catalog.Next(a.Context(), "", from)
		expect.NoError(a, err)
		if seq == 0 {
			return all, records
		}
		all, from = append(all, data...), seq+1
	}
}

func TestCatalogAgreesWithAScan(t *testing.T) {
	a := newArchive(t)
	a.end(300, a.varied) // as a release with no catalog left them
	c := a.start()
	for range 60 {
		switch a.random.IntN(6) {
		case 0:
			c = a.start()
		case 1:
			expect.NoError(t, c.Save(t.Context(), stillOwner))
		case 2:
			from := a.random.IntN(len(a.roots))
			expect.NoError(t, a.prune(c, slices.Clone(a.roots[from:min(from+a.random.IntN(15), len(a.roots))])))
		case 3, 4:
			expect.NoError(t, c.Add(t.Context(), a.end(8+a.random.IntN(50), a.varied)))
		case 5:
			some := a.roots[a.random.IntN(len(a.roots))]
			for _, q := range []store.Query{
				everything, {Limit: 7, Before: &some}, {Limit: 20, Status: "failed", Before: &some}, {Limit: 9, Search: "äpfel-1"},
				{Limit: 50, Search: some.Run[:2]}, {Limit: 5, Search: some.Run, Status: some.Status}, {Limit: 5, Search: "absent"},
				{Limit: 9, Search: "öl 3"}, {Limit: 30, Plan: some.Name, Before: &some}, {Limit: 5, Plan: "Äpfel-1"}, {Limit: 5, Plan: "Äpfel"},
				{Limit: 20, Labels: map[string]string{"team": "web"}}, {Limit: 20, Labels: map[string]string{"team": "", "n1": "x"}, Before: &some},
				{Limit: 5, Labels: map[string]string{"teamw": "eb"}}, {Limit: 5, Labels: map[string]string{"n0": "x"}, Status: "failed"},
			} {
				a.wantFound(c, q)
			}
		}
	}
	a.wantFound(a.start(), everything)
}

func TestListReadsWhatItReturns(t *testing.T) {
	a := newArchive(t)
	c := a.start()
	expect.NoError(t, c.CatchUp(t.Context()))
	first := a.end(1200, func(i int, sum *store.Summary) {
		if i == 0 {
			sum.Status, sum.Name = "failed", "Rare"
		}
		sum.Labels = map[string]string{"team": "web", "issue": fmt.Sprint(i)}
	})
	expect.NoError(t, c.Add(t.Context(), first))
	expect.NoError(t, c.Add(t.Context(), a.end(500, func(_ int, sum *store.Summary) { sum.Parent = &ledger.Lineage{Run: "parent"} })))
	if c.pages.appends != 0 {
		t.Errorf("archiving cost %d appends to the catalog", c.pages.appends)
	}
	expect.NoError(t, c.Save(t.Context(), stillOwner))
	if c.summaries.reads != 0 {
		t.Errorf("the owner read %d of its own summaries back", c.summaries.reads)
	}
	_, records := a.stored()
	if records < 15 {
		t.Fatalf("the catalog has only %d records", records)
	}
	for name, q := range map[string]store.Query{
		"the newest": {Limit: 5}, "a status": {Limit: 50, Status: "failed"}, "no such status": {Limit: 50, Status: "cancelled"},
		"far back": {Limit: 5, Before: &a.roots[1100]}, "a common name": {Limit: 5, Search: "night"},
		"a plan": {Limit: 5, Plan: "Rare"}, "no such plan": {Limit: 5, Plan: "Absent"}, "a common label": {Limit: 5, Labels: map[string]string{"team": "web"}},
		"a rare label": {Limit: 5, Labels: map[string]string{"team": "web", "issue": "300"}},
	} {
		c = a.start()
		a.wantFound(c, q)
		if n := c.reads(); n > 3 {
			t.Errorf("%s took %d reads after a start", name, n)
		}
	}
	a.wantFound(c, store.Query{Limit: 5, Search: "absent"})
	if n := c.reads(); n > records {
		t.Errorf("the first search took %d reads of %d records", n, records)
	}
	for _, search := range []string{"rare", "nothing", a.roots[300].Run[:6], a.roots[20].Run} {
		a.wantFound(c, store.Query{Limit: 5, Search: search})
		if n := c.reads(); n > 1 {
			t.Errorf("a later search for %q took %d reads", search, n)
		}
	}
}

func TestLongestTitlesAndLabelsFitTheCatalogsRecords(t *testing.T) {
	a := newArchive(t)
	a.end(3000, func(i int, sum *store.Summary) {
		sum.Name, sum.Title, sum.Labels = strings.Repeat("𝔸", 200), strings.Repeat("𝔹", 300), map[string]string{}
		for n := range 64 {
			sum.Labels[fmt.Sprint("k", n)] = fmt.Sprint(i)
		}
	})
	expect.NoError(t, a.start().CatchUp(t.Context()))
	for from := uint64(1); ; {
		seq, data, err := a.storage.Catalog.Next(t.Context(), "", from)
		expect.NoError(t, err)
		if from = seq + 1; seq == 0 {
			break
		}
		if len(data) > 270<<10 {
			t.Errorf("record %d has %d bytes", seq, len(data))
		}
	}
	// The contents has no room for the filters of the oldest pages.
	c, oldest := a.start(), store.Query{Limit: 5, Labels: map[string]string{"k1": "0"}}
	a.wantFound(c, oldest)
	first := c.reads()
	a.wantFound(c, store.Query{Limit: 5, Labels: map[string]string{"k1": "1500"}})
	if later := c.reads(); first < 4 || first > 12 || later > 2 {
		t.Errorf("a label took %d reads, and then another %d", first, later)
	}
}

func TestCatalogWithoutFiltersIsUsedAsItIs(t *testing.T) {
	a := newArchive(t)
	old := a.end(2, func(i int, sum *store.Summary) { sum.Name = fmt.Sprint("old-", i) })
	var listings []map[string]any
	for _, sum := range old {
		listings = append(listings, map[string]any{"r": sum.Run, "n": sum.Name, "s": sum.Status, "c": sum.Created.UnixMicro()})
	}
	page := pack.Marshal(listings)
	contents := map[string]any{"through": 2, "pages": []map[string]any{
		{"seq": 1, "sum": crc32.ChecksumIEEE(page), "oldest": listings[0], "statuses": []string{"succeeded"}},
	}}
	expect.NoError(t, a.storage.Catalog.Append(t.Context(), store.Record{Key: "page.1", Data: page}, store.Record{Key: "contents", Data: pack.Marshal(contents)}))
	c := a.start()
	a.wantFound(c, store.Query{Limit: 5, Plan: "old-1"})
	expect.Equal(t, c.summaries.reads, 0)
	expect.NoError(t, c.Add(t.Context(), a.end(40, a.varied)))
	expect.NoError(t, c.Save(t.Context(), stillOwner))
	for _, q := range []store.Query{everything, {Limit: 5, Plan: "old-0"}, {Limit: 50, Labels: map[string]string{"n0": "x"}}} {
		a.wantFound(a.start(), q)
	}
}

func TestPrunedRunsCostAListNothing(t *testing.T) {
	a := newArchive(t)
	a.end(250, nil)
	c := a.start()
	expect.NoError(t, c.CatchUp(t.Context()))
	expect.NoError(t, a.prune(c, slices.Clone(a.roots[1:249])))
	c = a.start()
	a.wantFound(c, everything)
	if n := c.reads(); n > 3 {
		t.Errorf("listing two runs took %d reads", n)
	}
}

func TestCatalogIsMadeOnceThroughCrashes(t *testing.T) {
	a := newArchive(t)
	a.end(200, a.varied)
	for writes := 0; ; writes++ {
		c, left := a.start(), writes
		c.pages.writesLeft = &left
		a.wantFound(c, everything) // whether or not it can be saved
		if left >= 0 {
			break
		}
	}
	c := a.start()
	a.wantFound(c, everything)
	if c.summaries.reads != 0 {
		t.Errorf("%d summaries were read again", c.summaries.reads)
	}
}

func TestPruneLeavesNoNameInTheCatalog(t *testing.T) {
	a := newArchive(t)
	a.end(200, func(i int, sum *store.Summary) {
		sum.Name, sum.Title, sum.Labels = sum.Name+fmt.Sprintf("<%d>", i), fmt.Sprintf("Title %d.", i), map[string]string{"n": fmt.Sprint(i)}
	})
	expect.NoError(t, a.start().CatchUp(t.Context()))
	for writes, crashed := 0, true; crashed; writes++ {
		doomed := []store.Listing{a.roots[3], a.roots[150]}
		c, left := a.start(), writes
		c.pages.writesLeft = &left
		if crashed = a.prune(c, doomed) != nil; crashed {
			expect.NoError(t, a.prune(a.start(), doomed))
		}
		a.wantFound(a.start(), everything)
		all, _ := a.stored()
		for _, l := range doomed {
			if bytes.Contains(all, []byte(l.Name)) || bytes.Contains(all, []byte(l.Title)) || bytes.Contains(all, []byte(l.Labels)) {
				t.Fatalf("after a crash at write %d, the catalog still names a pruned run", writes)
			}
		}
	}
}

func TestDeposedOwnerCannotSpoilTheCatalog(t *testing.T) {
	a := newArchive(t)
	deposed := a.start()
	expect.NoError(t, deposed.CatchUp(t.Context()))
	expect.NoError(t, deposed.Add(t.Context(), a.end(100, a.varied)))
	owner := a.start()
	expect.NoError(t, owner.CatchUp(t.Context()))
	expect.NoError(t, a.prune(owner, slices.Clone(a.roots[:3])))
	expect.NoError(t, owner.Add(t.Context(), a.end(40, a.varied)))
	if err := deposed.Save(t.Context(), func(context.Context) error { return store.ErrFenced }); !errors.Is(err, store.ErrFenced) {
		t.Errorf("a save without the journal gave %v", err)
	}
	// As if it was suspended just after it had confirmed its ownership.
	expect.NoError(t, deposed.Save(t.Context(), stillOwner))
	a.wantFound(a.start(), everything)
	a.wantFound(owner, everything)
	expect.NoError(t, owner.Add(t.Context(), a.end(40, a.varied)))
	expect.NoError(t, owner.Save(t.Context(), stillOwner))
	a.wantFound(a.start(), everything)
}

func TestDamagedCatalogIsMadeAgain(t *testing.T) {
	for name, damage := range map[string]func(context.Context, store.Stream) error{
		"a page is missing":    func(ctx context.Context, s store.Stream) error { return s.Erase(ctx, 0, "page.2") },
		"contents are missing": func(ctx context.Context, s store.Stream) error { return s.Erase(ctx, 0, "contents") },
		"contents are garbled": func(ctx context.Context, s store.Stream) error {
			return s.Append(ctx, store.Record{Key: "contents", Data: []byte("garbled")})
		},
	} {
		t.Run(name, func(t *testing.T) {
			a := newArchive(t)
			a.end(200, nil)
			expect.NoError(t, a.start().CatchUp(t.Context()))
			_, records := a.stored()
			expect.NoError(t, damage(t.Context(), a.storage.Catalog))
			a.wantFound(a.start(), everything)
			if _, now := a.stored(); now != records {
				t.Errorf("it has %d records, and had %d", now, records)
			}
		})
	}
}

// otherCopy has the first page's bytes in the second's place, as copies may that have diverged.
type otherCopy struct{ store.Stream }

func (o otherCopy) Next(ctx context.Context, key string, from uint64) (uint64, []byte, error) {
	seq, data, err := o.Stream.Next(ctx, key, from)
	if seq == 2 {
		_, data, err = o.Stream.Next(ctx, "", 1)
	}
	return seq, data, err
}

func TestAnotherPageIsNotTakenForTheOneNamed(t *testing.T) {
	a := newArchive(t)
	a.end(200, nil)
	expect.NoError(t, a.start().CatchUp(t.Context()))
	c := a.start()
	c.pages.Stream = otherCopy{c.pages.Stream}
	a.wantFound(c, everything)
}

func TestLostSummaryIsNotTakenForAPrunedOne(t *testing.T) {
	a := newArchive(t)
	ctx, c := t.Context(), a.start()
	ended := a.end(2, nil)
	for _, sum := range ended {
		expect.NoError(t, a.storage.History.Append(ctx, store.Record{Key: "run." + sum.Run, Data: []byte("lines")}))
	}
	a.wantFound(c, everything)
	expect.NoError(t, a.prune(c, []store.Listing{ended[0].Listing()}))
	if sum, err := c.Summary(ctx, ended[0].Run); sum != nil || err != nil {
		t.Errorf("a run that is being pruned gave %v, %v", sum, err)
	}
	expect.NoError(t, a.storage.Summaries.Erase(ctx, 0, ended[1].Run))
	if _, err := c.Summary(ctx, ended[1].Run); !errors.Is(err, ledger.ErrDamaged) {
		t.Errorf("a lost summary gave %v", err)
	}
}
