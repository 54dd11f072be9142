package salvage

import (
	"context"
	"slices"
	"sort"
	"strings"

	"example.com/rostrum/internal/server/streamfiles"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// Source is what is left of a store, by kind of stream.
type Source map[string]*leftover

// leftover is a store.Leftover. Of the rest of a store.Stream, which lets it stand in streams.Blobs, nothing may be called.
type leftover struct {
	store.Stream

	records []record
	keys    []string
	byKey   map[string][]record

	damage []string
	scraps [][]byte
}

type record struct {
	seq      uint64
	outdated bool
	read     func() ([]byte, error)
}

func (l *leftover) add(key string, r record) {
	if l.byKey == nil {
		l.byKey = map[string][]record{}
	}
	if l.byKey[key] == nil {
		l.keys = append(l.keys, key)
	}
	l.records, l.byKey[key] = append(l.records, r), append(l.byKey[key], r)
}

func (l *leftover) Keys() []string { return slices.Clip(l.keys) }

func (l *leftover) Next(ctx context.Context, key string, from uint64) (uint64, []byte, error) {
	records := l.records
	if key != "" {
		records = l.byKey[key]
	}
	i := sort.Search(len(records), func(i int) bool { return records[i].seq >= from })
	if i == len(records) || ctx.Err() != nil {
		return 0, nil, ctx.Err()
	}
	data, err := records[i].read()
	return records[i].seq, data, err
}

// FromFiles reads the store of an embedded bus, which must not be running.
func FromFiles(dir string) (Source, error) {
	all, err := streamfiles.ReadRemains(dir)
	source := Source{}
	for kind, remains := range all {
		l := &leftover{scraps: remains.Scraps}
		for _, r := range remains.Records {
			l.add(r.Key, record{r.Seq, r.Outdated, r.Read})
		}
		for _, err := range remains.Damage {
			l.damage = append(l.damage, cause(err))
		}
		source[kind] = l
	}
	return source, err
}

// FromBus reads whatever an external bus still gives.
func FromBus(ctx context.Context, from *streams.Storage) (Source, error) {
	source := Source{}
	for _, kind := range streams.Durable {
		l := new(leftover)
		passedOver, err := from.Each(ctx, kind, func(seq uint64, key string, read func() ([]byte, error)) { l.add(key, record{seq: seq, read: read}) })
		if err != nil {
			return nil, err
		}
		if passedOver != nil {
			l.damage = []string{cause(passedOver)}
		}
		source[kind] = l
	}
	return source, nil
}

// cause leaves out the advice to salvage.
func cause(err error) string { return strings.TrimPrefix(err.Error(), ledger.ErrDamaged.Error()+": ") }
