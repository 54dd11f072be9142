package service

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Asking picks a page of the open questions.
type Asking struct {
	// Run, if set, keeps those of a run and its descendants, and Step those of one of its own rows.
	Run, Step string
	// The page starts After a position, or else Offset questions in.
	After         engine.Position
	Offset, Limit int
}

// Questions visits open questions, oldest first. It reads each one's text and candidate in its turn, without the lock.
func (s *Service) Questions(ctx context.Context, a Asking, visit func(runs.Question) error) error {
	position := func(q engine.Question) engine.Position { return q.Position }
	return inPages(ctx, s, a, (*engine.Inbox).Questions, position, func(q engine.Question) error {
		loaded, err := s.loadQuestion(ctx, q)
		if errors.Is(err, engine.ErrUnknown) {
			return nil // its run has since ended and been pruned
		} else if err != nil {
			return err
		}
		return visit(loaded)
	})
}

// QuestionPositions is Questions for a caller that wants only their ids and runs.
func (s *Service) QuestionPositions(ctx context.Context, a Asking, visit func(engine.Position) error) error {
	return inPages(ctx, s, a, (*engine.Inbox).Positions, func(p engine.Position) engine.Position { return p }, visit)
}

func inPages[T any](ctx context.Context, s *Service, a Asking,
	after func(*engine.Inbox, engine.Position) iter.Seq[T], position func(T) engine.Position, visit func(T) error,
) error {
	var page []T
	for left := a.Limit; left > 0; left -= len(page) {
		page = page[:0]
		err := s.withInbox(ctx, a, func(inbox *engine.Inbox) {
			if a.Offset > 0 {
				a.After, a.Offset = inbox.At(a.Offset), 0
			}
			for element := range after(inbox, a.After) {
				if page = append(page, element); len(page) == min(left, atOnce) {
					break
				}
			}
		})
		for i := 0; err == nil && i < len(page); i++ {
			a.After, err = position(page[i]), visit(page[i])
		}
		if err != nil || len(page) < atOnce {
			return err
		}
	}
	return nil
}

// withInbox doesn't call f for an archived run, which has no questions.
func (s *Service) withInbox(ctx context.Context, a Asking, f func(*engine.Inbox)) error {
	if a.Run == "" {
		return s.do(ctx, func(time.Time) { f(s.core.Engine.Inbox(nil)) })
	}
	err := s.withLive(ctx, a.Run, func(_ time.Time, r *engine.Run) (err error) {
		inbox := s.core.Engine.Inbox(r)
		if a.Step != "" {
			inbox, err = r.InboxOf(a.Step)
		}
		f(inbox)
		return err
	})
	if errors.Is(err, errArchived) {
		_, err = s.summary(ctx, a.Run)
	}
	return err
}

// CountQuestions counts all open questions, and gives a tag that changes whenever one opens or closes.
func (s *Service) CountQuestions(ctx context.Context) (count int, tag string, err error) {
	err = s.withInbox(ctx, Asking{}, func(inbox *engine.Inbox) { count, tag = inbox.Len(), fmt.Sprintf("%d.%d", s.term, inbox.Version) })
	return count, tag, err
}

// Question returns one open question.
func (s *Service) Question(ctx context.Context, id string) (runs.Question, error) {
	var q engine.Question
	open := false
	err := s.do(ctx, func(time.Time) {
		if r := s.core.Engine.Run(runs.QuestionRun(id)); r != nil {
			q, open = r.Question(id)
		}
	})
	if err != nil {
		return runs.Question{}, err
	}
	if !open {
		return runs.Question{}, s.unknown(ctx, "question %.80q is not open; `orchestrator questions` lists those that are", id)
	}
	return s.loadQuestion(ctx, q)
}

// loadQuestion puts damage in the text, so that one run's doesn't hide the questions of the others.
func (s *Service) loadQuestion(ctx context.Context, q engine.Question) (runs.Question, error) {
	loaded, err := q.Load(func(v engine.Output) ([]byte, error) { return s.load(ctx, v) })
	if errors.Is(err, ledger.ErrDamaged) {
		loaded.Text, err = "This question can't be shown whole: "+err.Error(), nil
	}
	return loaded, err
}
