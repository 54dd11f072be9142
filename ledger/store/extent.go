package store

import "maps"

// Extent is the least that a stream must hold.
type Extent struct {
	// Last is the sequence of the newest record that anyone has been told of.
	Last uint64 `json:"last,omitempty"`
	// Removed is the most records that were removed on purpose.
	Removed uint64 `json:"removed,omitempty"`
	// Removing is the sequence of the last of those to be counted, which may still be there.
	Removing uint64 `json:"removing,omitempty"`
	// Keys is how many keys it has, if its records are only ever replaced.
	Keys uint64 `json:"keys,omitempty"`
}

// Extents returns the latest that a commit has carried, or nil.
func (s *Store) Extents() map[string]Extent {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.extents
}

// addExtents has g carry them if they have changed, or g is where a start will begin.
func (s *Store) addExtents(g *group) {
	if s.measure == nil {
		return
	}
	if now := s.measure(); g.Mark != nil || !maps.Equal(now, s.extents) {
		g.Extents = now
	}
}
