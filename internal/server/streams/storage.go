// Package streams is the account of the bus that executors can't enter: the durable
// streams of the ledger, blobs and notebooks, and what orchestrators say to each other.
package streams

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/ledger/store"
)

// Storage is an orchestrator's connection to the account that executors can't enter.
type Storage struct {
	Journal, History, Summaries, Catalog store.Stream
	Blobs                                Blobs
	Notebooks                            Notebooks
	// Risks says how the streams' settings could lose acknowledged work.
	Risks []string

	conn    *natsbus.Conn
	streams map[string]*stream // by kind
}

// Files are those of a bus in this process, which are watched for damage, and in which removed
// records are overwritten. See streamfiles.Guard and streamfiles.Eraser.
type Files interface {
	Stored(kind, subject string, seq uint64) error
	Removing(kind string, gone, more uint64) error
	BeforeRead(kind, subject string, from uint64) error

	Note(stream string, through uint64, seqs []uint64) ([]uint64, error)
	Overwrite(stream string, except []uint64, appends sync.Locker) error
}

// Open connects, and creates the streams that are missing. None has a limit on age or
// size: a run may wait a year for a person. files is nil for an external bus.
func Open(ctx context.Context, cfg natsbus.Config, files Files) (*Storage, error) {
	c, err := natsbus.DialOwner(cfg, "rostrum orchestrator storage")
	if err != nil {
		return nil, err
	}
	s := &Storage{conn: c, streams: map[string]*stream{}}
	for name, into := range map[string]*store.Stream{
		"JOURNAL": &s.Journal, "HISTORY": &s.History, "SUMMARIES": &s.Summaries, "CATALOG": &s.Catalog, "BLOBS": &s.Blobs.Stream,
	} {
		prefix := c.NS.Subject(strings.ToLower(name), "")
		// Direct reads stay off, because a replica that lags would answer them.
		js, err := c.Ensure(ctx, jetstream.StreamConfig{
			Name: c.NS.Stream(name), Subjects: []string{prefix + ">"}, Storage: jetstream.FileStorage,
			AllowAtomicPublish: name == "HISTORY" || name == "SUMMARIES",
			// The least allowed. No message has an id, and every start reads all that is within this window.
			Duplicates: 100 * time.Millisecond,
		})
		if err != nil {
			s.Close()
			return nil, err
		}
		s.Risks = append(s.Risks, risks(js.CachedInfo(), c.Replicas)...)
		opened := &stream{conn: c, js: js, files: files, kind: name, name: c.NS.Stream(name), prefix: prefix, batches: js.CachedInfo().Config.AllowAtomicPublish}
		*into, s.streams[name] = opened, opened
	}
	if err := s.openNotebooks(ctx, files); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func risks(info *jetstream.StreamInfo, replicas int) (found []string) {
	cfg := info.Config
	note := func(risky bool, format string, args ...any) {
		if risky {
			found = append(found, "stream "+cfg.Name+" "+fmt.Sprintf(format, args...))
		}
	}
	note(cfg.Storage != jetstream.FileStorage, "is kept in memory")
	note(cfg.PersistMode == jetstream.AsyncPersistMode, "acknowledges before it writes (persist_mode is async)")
	note(cfg.MaxAge > 0 || cfg.MaxMsgsPerSubject > 0 || cfg.Discard == jetstream.DiscardOld && (cfg.MaxMsgs > 0 || cfg.MaxBytes > 0),
		"has a limit past which it drops old records")
	note(replicas == 1 && cfg.Replicas == 1 && info.Cluster != nil && info.Cluster.Name != "", "has one replica, in a cluster")
	return found
}

// Close ends the connection, after giving what was last published a moment to leave.
func (s *Storage) Close() {
	_ = s.conn.NC.FlushTimeout(time.Second)
	s.conn.NC.Close()
}
