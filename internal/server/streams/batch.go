package streams

import (
	"context"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/ledger/store"
)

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
		if err != nil {
			return err
		}
		messages[i] = &nats.Msg{Subject: subject, Header: header, Data: r.Data}
	}
	ctx, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	_, err := jetstreamext.PublishMsgBatch(ctx, s.conn.JS, messages)
	return natsbus.Cause(ctx, err)
}
