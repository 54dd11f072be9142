package store

import (
	"context"
	"fmt"
	"math"
	"time"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/ledger"
)

// Summary is what can be said of a finished run without reading its ledger.
type Summary struct {
	Run      string            `json:"run"`
	Name     string            `json:"name,omitempty"`
	Status   string            `json:"status"`
	Title    string            `json:"title,omitempty"`
	Labels   map[string]string `json:"labels,omitempty"`
	Priority int               `json:"priority,omitempty"`
	Trigger  *ledger.Trigger   `json:"trigger,omitempty"`
	Error    string            `json:"error,omitempty"`
	Created  time.Time         `json:"created"`
	Ended    time.Time         `json:"ended"`
	// Output has only the size of a value in parts, which may nest deeper than a record can, and name items' outputs.
	Output  *ledger.Value   `json:"output,omitempty"`
	Usage   ledger.Usage    `json:"usage"`
	Parent  *ledger.Lineage `json:"parent,omitempty"`
	RetryOf string          `json:"retry_of,omitempty"`
	// Children counts the runs that it started itself.
	Children int `json:"children,omitempty"`
	// Key is the digest of the run's submit key, and Request of its plan and inputs.
	Key     string `json:"key,omitempty"`
	Request string `json:"request,omitempty"`
}

// Pruned names the run and its keys, as a prune lists them.
func (s *Summary) Pruned() ledger.Pruned {
	return ledger.Pruned{Run: s.Run, Key: s.Key, Delivery: s.Trigger.DeliveryKey()}
}

// Archive moves sealed runs to HISTORY: their lines, then their keys, and last their
// summaries, so that whatever is listed is whole. It may be repeated. The next
// commit notes it, and from then on start-up passes over the runs.
func (s *Store) Archive(ctx context.Context, summaries ...*Summary) error {
	var live []*Summary
	tails := make(map[string]tail, len(summaries))
	for _, sum := range summaries {
		if t, ok := s.tail(sum.Run); ok {
			live = append(live, sum)
			tails[sum.Run] = t
		}
	}
	if err := s.archive(ctx, live, tails); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, sum := range live {
		s.archived = append(s.archived, sum.Run)
	}
	return nil
}

func (s *Store) archive(ctx context.Context, summaries []*Summary, tails map[string]tail) error {
	var runs []string
	var keys, records []Record
	for _, sum := range summaries {
		runs = append(runs, sum.Run)
		records = append(records, Record{sum.Run, pack.Marshal(sum)})
		for _, key := range sum.Pruned().Keys() {
			keys = append(keys, Record{submitKey(key), pack.Marshal(sum.Run)})
		}
	}
	if err := s.writeSegments(ctx, runs, tails); err != nil {
		return err
	}
	if err := s.history.AppendOnce(ctx, keys...); err != nil {
		return err
	}
	return s.summaries.AppendOnce(ctx, records...)
}

// NewlyArchived reports whether a run has been archived that no commit has recorded as such.
func (s *Store) NewlyArchived() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.archived) > 0
}

// Summary returns an archived run's summary, or nil if there is none.
func (s *Store) Summary(ctx context.Context, run string) (*Summary, error) {
	seq, data, err := s.summaries.Next(ctx, run, 1)
	if err != nil || seq == 0 {
		return nil, err
	}
	return readSummary(seq, data)
}

func readSummary(seq uint64, data []byte) (*Summary, error) {
	sum := new(Summary)
	if err := pack.Unmarshal(data, sum); err != nil {
		return nil, fmt.Errorf("%w: run summary %d: %w", ledger.Unreadable(err), seq, err)
	}
	return sum, nil
}

// SummaryByKey returns the summary of the archived run whose submit key has
// the given digest, or nil if there is none.
func (s *Store) SummaryByKey(ctx context.Context, digest string) (*Summary, error) {
	seq, run, err := s.keyRecord(ctx, digest)
	if err != nil || seq == 0 {
		return nil, err
	}
	return s.Summary(ctx, run)
}

func (s *Store) keyRecord(ctx context.Context, digest string) (seq uint64, run string, err error) {
	seq, data, err := s.history.Next(ctx, submitKey(digest), 1)
	if err != nil || seq == 0 {
		return 0, "", err
	}
	if err := pack.Unmarshal(data, &run); err != nil {
		return 0, "", fmt.Errorf("%w: the submit key in record %d of HISTORY: %w", ledger.Unreadable(err), seq, err)
	}
	return seq, run, nil
}

// Oldest calls visit with each summary, first archived first, until it returns false.
func (s *Store) Oldest(ctx context.Context, visit func(*Summary) bool) error {
	return s.summariesThrough(ctx, math.MaxUint64, visit)
}

func (s *Store) summariesThrough(ctx context.Context, last uint64, visit func(*Summary) bool) error {
	for from := uint64(1); ; {
		seq, data, err := s.summaries.Next(ctx, "", from)
		if err != nil || seq == 0 || seq > last {
			return err
		}
		if sum, err := readSummary(seq, data); err != nil || !visit(sum) {
			return err
		}
		from = seq + 1
	}
}
