package streams

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/ledger"
)

// NATS doesn't mend a replica whose files have lost records. It lets that one lead, answers reads from
// it alone, and has a replica that catches up from it drop the same records. So on a cluster, damage
// is believed only of every copy, and a leader that is found to lack something is made to step down.

// copies is what is known of a stream's replicas.
type copies struct {
	log *slog.Logger

	trying sync.Mutex // held while the lead is being moved
	// inAll has the damage that every copy has shown, so that reading it again moves nothing.
	inAll map[string]bool
}

func (c *copies) forget() {
	c.trying.Lock()
	defer c.trying.Unlock()
	c.inAll = nil
}

// LogTo has the servers with damaged copies named in a log. It must come before any other use.
func (s *Storage) LogTo(log *slog.Logger) {
	for _, stream := range s.streams {
		stream.copies.log = log
	}
}

// rereading is the key of a context's value, in a read that Reread is repeating.
type rereading struct{ *stream }

// Reread implements store.Replicated.
func (s *stream) Reread(ctx context.Context, read func(context.Context) error) error {
	found := read(ctx)
	if !errors.Is(found, ledger.ErrDamaged) || !s.conn.Clustered() || ctx.Value(rereading{s}) != nil {
		return found
	}
	ctx = context.WithValue(ctx, rereading{s}, true)
	c := &s.copies
	c.trying.Lock()
	defer c.trying.Unlock()
	if c.inAll[found.Error()] {
		return found
	}
	// The store is not damaged, and needs no salvage, while another copy may be whole.
	lack := strings.Replace(found.Error(), ledger.ErrDamaged.Error()+": ", "", 1)
	var damaged []string
	for {
		group, err := s.group(ctx)
		if err != nil {
			return err
		}
		// Again at first, too, for only now is it known who answers.
		switch err := read(ctx); {
		case err == nil && len(damaged) > 0 && c.log != nil:
			c.log.Error("a NATS server's copy of a stream is damaged, and another now leads it. "+
				"Stop that server, remove the folders of the stream and of its Raft group from its store, and start it again",
				"stream", s.name, "server", damaged, "group", group.RaftGroup, "error", lack)
			return nil
		case !errors.Is(err, ledger.ErrDamaged):
			return err
		}
		damaged = append(damaged, group.Leader)
		untried := slices.DeleteFunc(group.Replicas, func(p *jetstream.PeerInfo) bool { return slices.Contains(damaged, p.Name) })
		if len(untried) == 0 {
			if c.inAll == nil || len(c.inAll) >= 1000 {
				c.inAll = map[string]bool{}
			}
			c.inAll[found.Error()] = true
			return found
		}
		next := slices.IndexFunc(untried, func(p *jetstream.PeerInfo) bool { return p.Current })
		if next < 0 || !s.handLead(ctx, group.Leader, untried[next].Name) {
			return fmt.Errorf("%w: no other copy of %s can be read at present, and on %v, %s", natsbus.ErrUnreachable, s.name, damaged, lack)
		}
	}
}

func (s *stream) group(ctx context.Context) (jetstream.ClusterInfo, error) {
	info, err := s.info(ctx)
	if err != nil || info.Cluster == nil {
		return jetstream.ClusterInfo{}, err
	}
	return *info.Cluster, nil
}

// handLead reports whether the leader has stepped down for another.
func (s *stream) handLead(ctx context.Context, from, to string) bool {
	ctx, cancel := s.conn.Within(ctx, natsbus.RequestTimeout)
	defer cancel()
	request := jsonv.Must(map[string]any{"placement": map[string]string{"preferred": to}})
	// What matters is who leads afterwards, whatever the reply.
	_ = s.conn.NC.PublishRequest(jetstream.DefaultAPIPrefix+"STREAM.LEADER.STEPDOWN."+s.name, s.conn.NC.NewRespInbox(), request)
	for sleep.For(ctx, 50*time.Millisecond) {
		if group, err := s.group(ctx); err == nil && group.Leader != from && group.Leader != "" {
			return true
		}
	}
	return false
}

// checkWhole returns ledger.ErrDamaged if the copy that leads has less than it must.
func (s *stream) checkWhole(ctx context.Context) error {
	if s.kind == "JOURNAL" { // which loses records only from its start, and keeps its last mark
		state, err := s.state(ctx)
		if err == nil && state.LastSeq > 0 && (state.Msgs == 0 || state.Msgs <= state.LastSeq-state.FirstSeq) {
			err = fmt.Errorf("%w: %s lacks some of its records", ledger.ErrDamaged, s.name)
		}
		return err
	}
	// Records are counted after they are stored, and before they are removed.
	want := s.extent.now()
	have, err := s.measure(ctx)
	if err != nil {
		return err
	}
	want.Removed = s.extent.now().Removed
	return s.shortfall(have, want)
}

// watched reports whether a damaged copy can be told from a whole one, and another be made to lead.
func (s *stream) watched() bool { return s.counted.Load() && s.conn.Clustered() }

// fromWholeCopy is for a read whose answer would not show a hole. It repeats it until one copy has led while
// it was both checked and read. Otherwise a damaged copy could answer, and the one that leads after it pass the check.
func (s *stream) fromWholeCopy(ctx context.Context, read func(context.Context) error) error {
	if !s.watched() {
		return read(ctx)
	}
	return s.Reread(ctx, func(ctx context.Context) error {
		before, err := s.group(ctx)
		for err == nil {
			if err := s.checkWhole(ctx); err != nil {
				return err
			}
			if err := read(ctx); err != nil {
				return err
			}
			leader := before.Leader
			if before, err = s.group(ctx); before.Leader == leader {
				break
			}
		}
		return err
	})
}

// Watch checks, each second until ctx ends, that each stream is led by a whole copy. It must follow
// CommitWith, from which until it returns, so does every read that misses a record. It returns
// ledger.ErrDamaged if no copy of a stream is whole.
func (s *Storage) Watch(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var watching sync.WaitGroup
	for _, kind := range Durable {
		stream := s.streams[kind]
		commit := *stream.commit.Load()
		watching.Go(func() {
			defer stream.counted.Store(false)
			for sleep.For(ctx, time.Second) {
				err := stream.checkWhole(ctx)
				// A later owner may have pruned what is missing.
				if errors.Is(err, ledger.ErrDamaged) && commit(ctx) == nil {
					if err := stream.Reread(ctx, stream.checkWhole); errors.Is(err, ledger.ErrDamaged) {
						stop(err)
					}
				}
			}
		})
	}
	watching.Wait()
	return context.Cause(ctx)
}
