package service

import (
	"bytes"
	"context"
	"iter"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
)

const (
	// readsAtOnce bounds the records on their way from storage to readers. Each takes a few
	// megabytes, and they share their connection to the bus with the journal.
	readsAtOnce = 3
	polledRuns  = 256
)

// readers is what those who read runs share.
type readers struct {
	reads   chan struct{} // has a value for each read under way
	replays singleflight.Group
	tags    *lru.Cache[string, *pageTags] // by run
}

func newReaders() *readers {
	tags, _ := lru.New[string, *pageTags](polledRuns) // the size is valid
	return &readers{reads: make(chan struct{}, readsAtOnce), tags: tags}
}

// replay reads an archived run back, once for all who ask meanwhile.
func (s *Service) replay(ctx context.Context, id string) (*engine.Run, error) {
	done := s.readers.replays.DoChan(id, func() (_ any, err error) {
		var r *engine.Run
		if err := s.doNow(func(time.Time) { r = s.core.Run(id) }); r != nil || err != nil {
			return r, err // another replay has just ended
		}
		prunes := s.blobs.prunes.Load()
		// The term's context, since the first to ask may leave before the others.
		if r, err = core.ReplayArchived(id, s.read(s.ctx, id, 0), uncached{s.blobs}); err != nil {
			return nil, err
		}
		return r, s.doNow(func(time.Time) {
			if s.blobs.prunes.Load() == prunes {
				s.core.Remember(r)
			}
		})
	})
	select {
	case result := <-done:
		r, _ := result.Val.(*engine.Run)
		if result.Err != nil && s.ctx.Err() != nil {
			return nil, s.Err()
		}
		return r, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// uncached is BLOBS for an archived run, which must not push the values of live ones out of the cache.
type uncached struct{ *blobCache }

func (u uncached) Get(run string, v *ledger.Value) (data []byte, err error) {
	if data = u.cached(blobKey{run, v.SHA256}); data == nil {
		err = u.keepTrying(func() (err error) { data, err = u.blobs.Get(u.ctx, run, v.SHA256); return err })
	}
	return data, err
}

// inTurn holds one of the places while it waits for a record, and none while its caller has that.
func inTurn[T any](ctx context.Context, places chan struct{}, records iter.Seq2[T, error]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		take := func() bool {
			select {
			case places <- struct{}{}:
				return true
			case <-ctx.Done():
				yield(*new(T), ctx.Err())
				return false
			}
		}
		if !take() {
			return
		}
		for record, err := range records {
			<-places
			if !yield(record, err) || err != nil || !take() {
				return
			}
		}
		<-places
	}
}

// load returns a value's JSON, and adds nothing to the cache.
func (s *Service) load(ctx context.Context, v engine.Output) ([]byte, error) {
	if v.Value != nil && v.JSON != nil {
		return v.JSON, nil
	}
	whole := bytes.NewBuffer(make([]byte, 0, v.Len()))
	if err := s.WriteOutput(ctx, whole, v, 0); err != nil {
		return nil, err
	}
	return whole.Bytes(), nil
}
