package streams

import (
	"context"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/ledger/store"
)

// Notebooks keeps one record under each notebook's name, and replaces it whole.
type Notebooks struct{ stream *stream }

func (s *Storage) openNotebooks(ctx context.Context, files Files) error {
	name, prefix := s.conn.NS.Stream("NOTEBOOKS"), s.conn.NS.Subject("notebooks", "")
	js, err := s.conn.Ensure(ctx, jetstream.StreamConfig{
		Name: name, Subjects: []string{prefix + ">"}, Storage: jetstream.FileStorage, MaxMsgsPerSubject: 1,
	})
	if err != nil {
		return err
	}
	info := *js.CachedInfo()
	info.Config.MaxMsgsPerSubject = 0 // here, what that drops has been replaced
	s.Risks = append(s.Risks, risks(&info, s.conn.Replicas)...)
	s.Notebooks = Notebooks{&stream{conn: s.conn, js: js, files: files, kind: "NOTEBOOKS", name: name, prefix: prefix}}
	s.streams["NOTEBOOKS"] = s.Notebooks.stream
	return nil
}

// Get returns a notebook's record and its revision, which is 0 if there is none.
func (n Notebooks) Get(ctx context.Context, name string) (revision uint64, data []byte, err error) {
	subject, err := n.stream.subject(name)
	if err != nil {
		return 0, nil, err
	}
	msg, err := n.stream.get(ctx, subject, 0, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		return n.stream.js.GetLastMsgForSubject(ctx, subject)
	})
	if msg == nil || err != nil {
		return 0, nil, err
	}
	return msg.Sequence, msg.Data, nil
}

// Swap replaces a notebook's record if it still has that revision, and reports
// whether it did. If so it is synced; after an error, it may yet be stored.
func (n Notebooks) Swap(ctx context.Context, name string, revision uint64, data []byte) (bool, error) {
	swapped, err := n.stream.publish(ctx, name, data, jetstream.WithExpectLastSequencePerSubject(revision))
	if swapped && revision == 0 {
		n.stream.extent.change(func(e *store.Extent) { e.Keys++ })
	}
	return swapped, err
}

// Names lists the notebooks in order.
func (n Notebooks) Names(ctx context.Context) (names []string, err error) {
	var state jetstream.StreamState
	err = n.stream.fromWholeCopy(ctx, func(ctx context.Context) (err error) {
		state, err = n.stream.state(ctx, jetstream.WithSubjectFilter(n.stream.prefix+">"))
		return err
	})
	if err != nil {
		return nil, err
	}
	for subject := range state.Subjects {
		names = append(names, strings.TrimPrefix(subject, n.stream.prefix))
	}
	slices.Sort(names)
	return names, nil
}
