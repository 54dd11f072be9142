package engine

import "example.com/rostrum/runs"

// Questions returns a run's own open questions.
func Questions(r *Run) (open []runs.Question) {
	for q := range r.inbox.Questions(Position{}) {
		if q.Run == r.id {
			open = append(open, must(q.Load(func(v Output) ([]byte, error) { return r.load(v.Value), nil })))
		}
	}
	return open
}
