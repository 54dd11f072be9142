package streams

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
)

// Notebooks keeps one record under each notebook's name, and replaces it whole.
type Notebooks struct{ stream *stream }

func (s *Storage) openNotebooks(ctx context.Context) error {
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
	s.Notebooks = Notebooks{&stream{conn: s.conn, js: js, name: name, prefix: prefix}}
	return nil
}

// Get returns a notebook's record and its revision, which is 0 if there is none.
func (n Notebooks) Get(ctx context.Context, name string) (revision uint64, data []byte, err error) {
	subject, err := n.stream.subject(name)
	if err != nil {
		return 0, nil, err
	}
	ctx, cancel := n.stream.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	msg, err := n.stream.js.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil, nil
	}
	if err != nil {
		return 0, nil, n.stream.failed(ctx, "read", err)
	}
	return msg.Sequence, msg.Data, nil
}

// Swap replaces a notebook's record if it still has that revision, and reports
// whether it did. If so it is synced; after an error, it may yet be stored.
func (n Notebooks) Swap(ctx context.Context, name string, revision uint64, data []byte) (bool, error) {
	return n.stream.publish(ctx, name, data, jetstream.WithExpectLastSequencePerSubject(revision))
}

// Names lists the notebooks in order.
func (n Notebooks) Names(ctx context.Context) (names []string, err error) {
	s := n.stream
	ctx, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	// A handle of its own, because Info would race with other uses of s.js.
	js, err := s.conn.JS.Stream(ctx, s.name)
	if err != nil {
		return nil, s.failed(ctx, "read", err)
	}
	info, err := js.Info(ctx, jetstream.WithSubjectFilter(s.prefix+">"))
	if err != nil {
		return nil, s.failed(ctx, "read", err)
	}
	for subject := range info.State.Subjects {
		names = append(names, strings.TrimPrefix(subject, s.prefix))
	}
	slices.Sort(names)
	return names, nil
}
