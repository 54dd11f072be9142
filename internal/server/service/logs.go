package service

import (
	"context"
	"io"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Logs visits the log of each attempt at a step, its items and their reviews, oldest first: those that ended
// after an event, and then the running ones. Of one that has ended, text writes the Text, as a JSON string.
func (s *Service) Logs(ctx context.Context, id, step string, after uint64, visit func(log runs.Log, text func(io.Writer) error) error) error {
	var live []runs.Log
	var ended engine.Span
	var owner string
	err := s.withRun(ctx, id, func(_ time.Time, r *engine.Run) (err error) {
		owner = r.BlobOwner()
		live, ended, err = r.Logs(step)
		return err
	})
	if err != nil {
		return err
	}
	pick := ledger.Filter{Steps: []string{step}, Items: true}.Picker()
	after = min(max(after, ended.After), ended.End)
	err = ledger.EachLine(ledger.First(ended.End-after, s.read(ctx, id, after)), func(line []byte) error {
		e, err := pick(line)
		if e == nil || e.Data.Log == nil {
			return err
		}
		log := runs.Log{Step: e.Step, Review: e.Review, Consult: e.Consult, Attempt: e.Attempt, Executor: e.Executor, Seq: e.Seq}
		return visit(log, func(w io.Writer) error {
			return s.WriteOutput(ctx, w, engine.Output{Value: e.Data.Log, BlobOwner: owner}, 0)
		})
	})
	for i := 0; err == nil && i < len(live); i++ {
		err = visit(live[i], nil)
	}
	return err
}
