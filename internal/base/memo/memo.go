// Package memo shares what is compiled from short texts, since a service sees
// the same few plans, schemas and expressions again and again.
package memo

import (
	"strings"
	"sync"
)

// maxSource is the length of the longest text whose result is kept.
const maxSource = 4096

const maxEntries = 1024

// Of returns build, but with a memory of its successes, which starts afresh when
// it is full. Results are shared, so nobody may change one.
func Of[T any](build func(source string) (T, error)) func(string) (T, error) {
	var mu sync.Mutex
	built := map[string]T{}
	return func(source string) (T, error) {
		if len(source) > maxSource {
			return build(source)
		}
		mu.Lock()
		v, ok := built[source]
		mu.Unlock()
		if ok {
			return v, nil
		}
		// A copy, or the entry would keep the whole of its plan's file alive.
		source = strings.Clone(source)
		v, err := build(source)
		if err != nil {
			return v, err
		}
		mu.Lock()
		defer mu.Unlock()
		if len(built) >= maxEntries {
			clear(built)
		}
		built[source] = v
		return v, nil
	}
}
