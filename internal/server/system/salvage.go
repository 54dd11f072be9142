package system

import (
	"maps"
	"slices"

	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// newest returns a copy of whichever of s and a snapshot reaches further, and the events that lie beyond that, in order.
func (s *System) newest(snapshot *System, later map[uint64]*ledger.Event) (base *System, beyond []*ledger.Event) {
	if snapshot.Seq() > s.Seq() {
		s = snapshot
	}
	base = new(System)
	_ = base.Restore(s.Snapshot()) // it reads what it wrote
	for _, seq := range slices.Sorted(maps.Keys(later)) {
		if seq > s.Seq() {
			beyond = append(beyond, later[seq])
		}
	}
	return base, beyond
}

// TokenChanges is for a ledger that is cut short at s. It returns the events that give it the tokens
// of a snapshot, if that is newer, as changed by the events about tokens that were found after both, by sequence.
func (s *System) TokenChanges(snapshot *System, later map[uint64]*ledger.Event, actor string) (changes []event.Event) {
	newest, beyond := s.newest(snapshot, later)
	want := &newest.state
	for _, e := range beyond {
		// A name is made again only after a revocation, which may be among what was lost.
		want.Tokens = slices.DeleteFunc(want.Tokens, func(t token) bool { return t.Name == e.Data.Name })
		_ = want.apply(e, ledger.Tip{}) // no event about a token fails
	}
	lacks := func(tokens []token, t token) bool {
		return !slices.ContainsFunc(tokens, func(other token) bool { return other.Digest == t.Digest })
	}
	for _, t := range s.state.Tokens {
		if lacks(want.Tokens, t) {
			changes = append(changes, event.TokenRevoked(actor, t.Name))
		}
	}
	for _, t := range want.Tokens {
		if lacks(s.state.Tokens, t) {
			changes = append(changes, event.TokenCreated(actor, t.Token, t.Digest))
		}
	}
	return changes
}
