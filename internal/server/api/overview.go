package api

import (
	"strconv"

	"example.com/rostrum/internal/server/engine"
)

// overview is who is asking and with what scopes, the fleet, the backlog by role, and the ids of the open
// questions. With a limit on those, it is small enough to ask for every second.
func (a *api) overview(r request) error {
	page, err := r.asking()
	if err != nil {
		return err
	}
	ready, err := r.svc.Ready()
	if err != nil {
		return err
	}
	executors, err := r.svc.Executors()
	if err != nil {
		return err
	}
	count, tag, err := r.svc.CountQuestions(r.Context())
	if err != nil {
		return err
	}
	rest := map[string]any{
		"actor": r.actor, "scopes": r.token().Scopes, "ready": ready, "executors": executors, "open_questions": count, "questions_tag": tag,
	}
	return r.streamJSON(func(b *body) error {
		_ = b.open(rest, "questions") // a Writer keeps its error for the next write
		err := b.list(func(l *list) error {
			return r.svc.QuestionPositions(r.Context(), page, func(q engine.Position) error {
				l.next()
				// An id has nothing to escape, and an encoder would take ten times as long.
				text := append(append(l.AvailableBuffer(), `{"id":"`...), q.Run...)
				text = strconv.AppendInt(append(text, '-'), int64(q.Number), 10)
				_, err := l.Write(append(append(append(text, `","run":"`...), q.Run...), `"}`...))
				return err
			})
		})
		return b.close(err)
	})
}

func (a *api) executors(r request) error { return r.respond(r.svc.Executors()) }
