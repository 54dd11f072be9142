package plan

import (
	"math"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/rostrum/internal/base/jsonv"
)

// MinShared is the size from which a value is worth sharing between runs.
const MinShared = 4 << 10

// Memo keeps the large things that the runs of one tree have lately worked out, so that each
// gets the same one and not a copy. What it has changes the cost of a result, and never the
// result. It is safe for concurrent use. The zero value is empty, and a nil one stays so.
type Memo struct {
	mu      sync.Mutex
	entries *simplelru.LRU[any, memoEntry]
	bytes   int
}

type memoEntry struct {
	value any
	bytes int
}

// Remember returns what m has for a key, or else f's result, which it keeps if that has
// MinShared bytes. No lock is held while f runs.
func Remember[T any](m *Memo, key any, f func() (result T, bytes int, err error)) (T, error) {
	if known, ok := m.get(key); ok {
		return known.(T), nil
	}
	result, bytes, err := f()
	if err == nil && bytes >= MinShared && m != nil {
		m.add(key, memoEntry{result, bytes})
	}
	return result, err
}

func (m *Memo) value(key any, f func() (*Value, error)) (*Value, error) {
	return Remember(m, key, func() (*Value, int, error) {
		v, err := f()
		return v, v.held(), err
	})
}

func (m *Memo) get(key any) (any, bool) {
	if m == nil {
		return nil, false
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		return nil, false
	}
	entry, ok := m.entries.Get(key)
	return entry.value, ok
}

func (m *Memo) add(key any, entry memoEntry) {
	// One value near the limit may be here in several forms, all in use.
	const fewest = 4
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries == nil {
		m.entries, _ = simplelru.NewLRU[any, memoEntry](math.MaxInt, nil) // it is bounded in bytes
	}
	if m.entries.Contains(key) {
		return
	}
	m.entries.Add(key, entry)
	for m.bytes += entry.bytes; m.bytes > jsonv.MaxBytes && m.entries.Len() > fewest; {
		_, oldest, _ := m.entries.RemoveOldest()
		m.bytes -= oldest.bytes
	}
}
