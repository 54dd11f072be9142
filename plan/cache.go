package plan

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"
)

const maxCachedSource = 4096

// cached returns compile with a cache of its successes, since a service sees the same
// few plans, schemas and expressions again and again. Nobody may change a result.
func cached[T any](compile func(source string) (T, error)) func(string) (T, error) {
	const maxEntries = 1024
	cache, _ := lru.New[string, T](maxEntries) // it fails only for a size below 1
	return func(source string) (T, error) {
		if len(source) > maxCachedSource {
			return compile(source)
		}
		if v, ok := cache.Get(source); ok {
			return v, nil
		}
		// A copy, or the entry would keep the whole of its plan's file alive.
		source = strings.Clone(source)
		v, err := compile(source)
		if err == nil {
			cache.Add(source, v)
		}
		return v, err
	}
}
