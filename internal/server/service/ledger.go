package service

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
)

// Lines returns the lines of a run's ledger that follow sequence after, exactly
// as they were committed. The channel is closed when there may be more, and is
// nil if there never will be.
func (s *Service) Lines(ctx context.Context, id string, after uint64) (lines ledger.Batches, more <-chan struct{}, err error) {
	if id == ledger.System {
		err = s.do(ctx, func(time.Time) { more = s.changes.watch(id) })
	} else {
		err = s.withLive(ctx, id, func(time.Time, *engine.Run) error { more = s.watch(s.changes, id); return nil })
	}
	if errors.Is(err, errArchived) {
		_, err = s.summary(ctx, id)
	}
	return s.read(ctx, id, after), more, err
}

// Length returns how many lines a run's ledger has.
func (s *Service) Length(ctx context.Context, id string) (uint64, error) {
	if _, _, err := s.Lines(ctx, id, 0); err != nil {
		return 0, err
	}
	return s.store.Length(ctx, id)
}

// read is for a run that is known to have existed. If that is pruned meanwhile, it ends with an error that says so.
func (s *Service) read(ctx context.Context, id string, after uint64) ledger.Batches {
	return func(yield func([][]byte, error) bool) {
		empty := true
		for lines, err := range inTurn(ctx, s.readers.reads, s.store.Read(ctx, id, after)) {
			if errors.Is(err, ledger.ErrDamaged) {
				err = cmp.Or(s.pruned(ctx, id), err)
			}
			if empty = false; !yield(lines, err) {
				return
			}
		}
		if empty && !s.store.IsLive(id) {
			if err := s.pruned(ctx, id); err != nil {
				yield(nil, err)
			}
		}
	}
}

// pruned returns an error if a run that did exist no longer does.
func (s *Service) pruned(ctx context.Context, id string) error {
	if id == ledger.System || s.store.IsLive(id) {
		return nil
	}
	if summary, err := s.store.Summary(ctx, id); summary != nil || err != nil {
		return nil //nolint:nilerr // the caller has the better error
	}
	return engine.Refuse(engine.ErrUnknown, "run %s was pruned while it was being read", id)
}

// WriteBlob writes a large value of a run, read from storage and checked against
// its digest. The cache would hide damage from whoever is verifying.
func (s *Service) WriteBlob(ctx context.Context, w io.Writer, id, digest string) error {
	owner, err := s.blobOwner(ctx, id)
	if err != nil {
		return err
	}
	if hexDigest.MatchString(digest) {
		if err := s.copyBlob(ctx, w, owner, digest); !errors.Is(err, streams.ErrNoBlob) {
			return err
		}
	}
	return s.unknown(ctx, "run %s has no blob %.80q", id, digest)
}

var hexDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// blobOwner returns the id under which a run's blobs are stored.
func (s *Service) blobOwner(ctx context.Context, id string) (owner string, err error) {
	if id == ledger.System {
		return id, nil
	}
	err = s.withLive(ctx, id, func(_ time.Time, r *engine.Run) error { owner = r.BlobOwner(); return nil })
	if !errors.Is(err, errArchived) {
		return owner, err
	}
	summary, err := s.summary(ctx, id)
	if err != nil {
		return "", err
	}
	return summary.Parent.BlobOwner(id), nil
}

// copyBlob is how readers get at blobs. The cache is the engine's, and they leave it as it is.
func (s *Service) copyBlob(ctx context.Context, w io.Writer, owner, digest string) error {
	for chunk, err := range inTurn(ctx, s.readers.reads, s.cfg.Storage.Blobs.Read(ctx, owner, digest)) {
		if err == nil {
			_, err = w.Write(chunk)
		} else if errors.Is(err, ledger.ErrDamaged) {
			err = cmp.Or(s.pruned(ctx, owner), err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// WriteBundle writes the bundle that holds one of a run's commits.
func (s *Service) WriteBundle(ctx context.Context, w io.Writer, id, commit string) error {
	var v *ledger.Value
	var owner string
	err := s.withRun(ctx, id, func(_ time.Time, r *engine.Run) error {
		v, owner = r.Bundle(commit), r.BlobOwner()
		if v == nil {
			return engine.Refuse(engine.ErrUnknown, "run %s has no commit %.80q", id, commit)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return s.WriteOutput(ctx, w, engine.Output{Value: v, BlobOwner: owner}, 0)
}
