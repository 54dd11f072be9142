package service

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Lines returns the lines of a run's ledger that follow sequence after, exactly
// as they were committed. The channel is closed when there may be more, and is
// nil if there never will be.
func (s *Service) Lines(ctx context.Context, id string, after uint64) (lines [][]byte, more <-chan struct{}, err error) {
	if id == ledger.System {
		err = s.do(ctx, func(time.Time) { more = s.changes.watch(id) })
	} else {
		err = s.withLive(ctx, id, func(time.Time, *engine.Run) error { more = s.watch(s.changes, id); return nil })
	}
	if errors.Is(err, errArchived) {
		_, err = s.summary(ctx, id)
	}
	if err == nil {
		lines, err = ledger.Collect(s.store.Read(ctx, id, after))
	}
	return lines, more, err
}

// Blob returns a large value of a run, read from storage and checked against
// its digest. The cache would hide damage from whoever is verifying.
func (s *Service) Blob(ctx context.Context, id, digest string) ([]byte, error) {
	if hexDigest.MatchString(digest) {
		if data, err := s.cfg.Storage.Blobs.Get(ctx, id, digest); !errors.Is(err, streams.ErrNoBlob) {
			return data, err
		}
	}
	return nil, s.unknown(ctx, "run %s has no blob %.80q", id, digest)
}

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// Bundle returns the bundle that holds one of a run's commits.
func (s *Service) Bundle(ctx context.Context, id, commit string) ([]byte, error) {
	var v *ledger.Value
	err := s.withRun(ctx, id, func(_ time.Time, r *engine.Run) error {
		v = r.Bundle(commit)
		if v == nil {
			return engine.Refuse(engine.ErrUnknown, "run %s has no commit %.80q", id, commit)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return s.blobs.Get(id, v)
}

// Logs returns the log of each attempt at a step, its items and their reviews, oldest first.
func (s *Service) Logs(ctx context.Context, id, step string) ([]runs.Log, error) {
	live, err := ReadStep(ctx, s, id, step, (*engine.Run).LiveLogs)
	if err != nil {
		return nil, err
	}
	lines, _, err := s.Lines(ctx, id, 0)
	if err != nil {
		return nil, err
	}
	logs, pick := []runs.Log{}, ledger.Filter{Steps: []string{step}, Items: true}.Picker()
	for _, line := range lines {
		e, err := pick(line)
		if err != nil {
			return nil, err
		}
		if e == nil || e.Data.Log == nil {
			continue
		}
		text, err := s.blobs.load(id, e.Data.Log)
		if err != nil {
			return nil, err
		}
		logs = append(logs, runs.Log{Step: e.Step, Review: e.Review, Consult: e.Consult, Attempt: e.Attempt, Executor: e.Executor, Text: jsonv.Text(text)})
		live = slices.DeleteFunc(live, func(l runs.Log) bool {
			return l.Step == e.Step && l.Review == e.Review && l.Consult == e.Consult && l.Attempt == e.Attempt
		})
	}
	return append(logs, live...), nil
}
