package core

import "time"

// An owner sends a beacon every Beat, and a standby takes over after quietBeats without one.
const (
	Beat       = 250 * time.Millisecond
	quietBeats = 12
)

// Election is what one replica knows of who owns the journal. It decides only
// when a standby tries to take over: the journal's fence decides who may write.
// It counts beats and not time, so a standby's own pauses don't count against
// the owner. The zero value has heard of no owner.
type Election struct {
	term  uint64 // the highest heard of
	quiet int    // beats since its owner's last beacon
}

// Term is the highest that has been heard of or won.
func (e *Election) Term() uint64 { return e.term }

// Hear takes another replica's beacon, and reports whether it is the latest
// owner's. If so, and this replica thought itself the owner, it has been deposed.
func (e *Election) Hear(term uint64, leaving bool) (latest bool) {
	if term < e.term {
		return false
	}
	e.term, e.quiet = term, 0
	if leaving {
		e.quiet = quietBeats
	}
	return true
}

// Count takes a standby's beat, and reports whether it is time to take over. A
// beat in which no beacon could have been heard starts the count again.
func (e *Election) Count(listening bool) (takeOver bool) {
	e.quiet++
	if !listening {
		e.Restart()
	}
	return e.quiet >= quietBeats
}

// Restart starts the count again. It follows a takeover that failed, and the end of a term.
func (e *Election) Restart() { e.quiet = 0 }

// Win takes the term that this replica's takeover began, and reports whether that is still the latest.
func (e *Election) Win(term uint64) (latest bool) {
	e.term = max(e.term, term)
	return e.term == term
}
