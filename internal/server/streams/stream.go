package streams

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/ledger/store"
)

// stream is a store.Stream in JetStream.
type stream struct {
	conn         *natsbus.Conn
	js           jetstream.Stream
	kind         string // its name without the namespace
	name, prefix string
	batches      bool // it takes atomic batches

	extent  extent
	counted atomic.Bool                                 // extent has every removal, which is so for the owner
	commit  atomic.Pointer[func(context.Context) error] // see Storage.CommitWith
	deleted atomic.Pointer[[]uint64]                    // the holes that NATS last listed, so that each costs no new list
	copies  copies

	files   Files      // nil on an external bus
	erasing sync.Mutex // held by all that removes records
	// appending is shared by all that makes NATS write. When a write fails, NATS checks the
	// block again, and would cut it off at a record that was being overwritten just then.
	appending sync.RWMutex
}

func (s *stream) subject(key string) (string, error) {
	if strings.ContainsAny(key, "*> \t\r\n") {
		return "", fmt.Errorf("%q can't be a key: it would match other subjects", key)
	}
	return s.prefix + key, nil
}

func (s *stream) failed(ctx context.Context, verb string, err error) error {
	s.conn.TrackFailures(natsbus.Transient(err))
	if natsbus.Transient(err) {
		return fmt.Errorf("%s %s: %w: %w", verb, s.name, natsbus.ErrUnreachable, natsbus.Cause(ctx, err))
	}
	return fmt.Errorf("%s %s: %w", verb, s.name, err)
}

func (s *stream) publish(ctx context.Context, key string, data []byte, opts ...jetstream.PublishOpt) (stored bool, err error) {
	subject, err := s.subject(key)
	if err == nil && len(opts) > 0 { // which may have NATS look for the subject
		err = s.beforeRead(subject, 0)
	}
	if err != nil {
		return false, err
	}
	ctx, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	s.appending.RLock()
	ack, err := s.conn.JS.Publish(ctx, subject, data, opts...)
	s.appending.RUnlock()
	if api, ok := errors.AsType[*jetstream.APIError](err); ok && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence ||
		api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant) {
		return false, nil
	}
	if err != nil {
		return false, s.failed(ctx, "append to", err)
	}
	s.conn.TrackFailures(false)
	err = s.stored(subject, ack.Sequence)
	return err == nil, err
}

func (s *stream) Append(ctx context.Context, records ...store.Record) error {
	return s.inBatches(ctx, records, nil, func(r store.Record) error {
		_, err := s.publish(ctx, r.Key, r.Data)
		return err
	})
}

// resendAfter is the timeout of the appends that a commit waits for, which are safe to send again.
const resendAfter = 2 * time.Second

func (s *stream) AppendOnce(ctx context.Context, records ...store.Record) error {
	return s.inBatches(ctx, records, natsbus.IfAbsent, func(r store.Record) error {
		sending, cancel := awake.WithTimeout(ctx, resendAfter)
		defer cancel()
		stored, err := s.publish(sending, r.Key, r.Data, jetstream.WithExpectLastSequencePerSubject(0))
		if stored || err != nil {
			return err
		}
		// On a cluster, the conflict may be with a record that is not yet stored.
		seq, _, err := s.Next(ctx, r.Key, 1)
		if err == nil && seq == 0 {
			return fmt.Errorf("append to %s: another append of %s is in flight", s.name, r.Key)
		}
		return err
	})
}

func (s *stream) AppendAfter(ctx context.Context, last uint64, key string, data []byte) (bool, error) {
	ctx, cancel := awake.WithTimeout(ctx, resendAfter)
	defer cancel()
	// The stream's sequence, not the subject's, which a purge resets.
	return s.publish(ctx, key, data, jetstream.WithExpectLastSequence(last))
}

func (s *stream) Next(ctx context.Context, key string, from uint64) (uint64, []byte, error) {
	subject, err := s.subject(key)
	if err != nil {
		return 0, nil, err
	}
	if key == "" || strings.HasSuffix(key, ".") {
		subject += ">"
	}
	msg, err := s.get(ctx, subject, from, s.nextOf(subject, from))
	if msg == nil || err != nil {
		return 0, nil, err
	}
	return msg.Sequence, msg.Data, nil
}

func (s *stream) Last(ctx context.Context) (uint64, error) {
	state, err := s.state(ctx)
	if s.counted.Load() { // A copy that has lost its end may lead. Reading up to the true one finds that out.
		return max(state.LastSeq, s.extent.now().Last), err
	}
	return state.LastSeq, err
}

func (s *stream) Purge(ctx context.Context, through uint64) error {
	if through == 0 {
		return nil
	}
	s.erasing.Lock()
	defer s.erasing.Unlock()
	state, err := s.state(ctx)
	if err == nil {
		err = s.beforeRead(s.prefix, 0)
	}
	if err == nil && through >= state.FirstSeq {
		err = s.beforeRemoval(state, through+1-state.FirstSeq)
	}
	if err != nil {
		return err
	}
	return s.request(ctx, func(ctx context.Context) error { return s.js.Purge(ctx, jetstream.WithPurgeSequence(through+1)) })
}

// An atomic batch costs about six syncs, whatever its size, and the server takes
// at most 1,000 messages in one.
const minBatch, maxBatch = 8, 1000

// inBatches stores records with fewer syncs than one each. A batch is only a
// saving: if it fails, for whatever reason, its records go through single.
func (s *stream) inBatches(ctx context.Context, records []store.Record, header nats.Header, single func(store.Record) error) error {
	for batch := range slices.Chunk(records, maxBatch) {
		if len(batch) >= minBatch && s.batches && s.publishBatch(ctx, batch, header) == nil {
			continue
		}
		for _, r := range batch {
			if err := single(r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *stream) publishBatch(ctx context.Context, records []store.Record, header nats.Header) error {
	messages := make([]*nats.Msg, len(records))
	for i, r := range records {
		subject, err := s.subject(r.Key)
		if err == nil && header != nil {
			err = s.beforeRead(subject, 0)
		}
		if err != nil {
			return err
		}
		messages[i] = &nats.Msg{Subject: subject, Header: header, Data: r.Data}
	}
	ctx, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	s.appending.RLock()
	defer s.appending.RUnlock()
	ack, err := jetstreamext.PublishMsgBatch(ctx, s.conn.JS, messages)
	if err != nil {
		return natsbus.Cause(ctx, err)
	}
	return s.stored(messages[len(messages)-1].Subject, ack.Sequence)
}
