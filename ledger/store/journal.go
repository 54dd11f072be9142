package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/ledger"
)

// ErrFenced says that another writer has taken the journal over. Nothing more
// from this one can be committed.
var ErrFenced = errors.New("another orchestrator has taken over the journal")

var (
	errGap     = fmt.Errorf("%w: a record is missing from the journal", ledger.ErrDamaged)
	errPending = errors.New("an earlier append is still in flight")
)

const journalKey = "frames"

// Entry is consecutive lines of one run's ledger.
type Entry struct {
	Run   string   `json:"run"`
	First uint64   `json:"first"`
	Lines [][]byte `json:"lines"`
}

// group is what one commit holds. It takes effect whole or not at all.
type group struct {
	Entries []Entry `json:"entries,omitempty"`
	// Archived lists runs that are now whole in HISTORY.
	Archived []string `json:"archived,omitempty"`
	// Mark is a mark or its last piece, and Piece an earlier one.
	Mark  *mark `json:"mark,omitempty"`
	Piece *mark `json:"piece,omitempty"`
	// Extents are the other streams', if they have changed. See Config.Extents.
	Extents map[string]Extent `json:"extents,omitempty"`
	// Padding means nothing. See Store.EraseTrimmed.
	Padding []byte `json:"padding,omitempty"`

	end  uint64 // the sequence of its last frame
	size int
}

// frame is one record of the journal: all or part of a group.
type frame struct {
	// Writer makes each writer's bytes its own, so it can recognise them.
	Writer string `json:"writer"`
	Part   int    `json:"part,omitempty"`
	More   bool   `json:"more,omitempty"`
	Data   []byte `json:"data"`
}

// journal reads and writes groups. It is not safe for concurrent use.
type journal struct {
	stream Stream
	writer string
	retry  func(context.Context, error) error

	last    uint64 // the sequence of the last frame read or written
	parts   int    // frames read of a group that is not yet complete
	partial []byte
}

// next returns the next complete group, or nil at the journal's end.
func (j *journal) next(ctx context.Context) (*group, error) {
	for {
		seq, data, err := j.stream.Next(ctx, "", j.last+1)
		if err != nil || seq == 0 {
			return nil, err
		}
		if seq != j.last+1 {
			return nil, fmt.Errorf("%w: %d is followed by %d", errGap, j.last, seq)
		}
		g, err := j.addFrame(data)
		if err != nil {
			return nil, fmt.Errorf("%w: journal record %d: %w", ledger.Unreadable(err), seq, err)
		}
		j.last = seq
		if g != nil {
			g.end = seq
			return g, nil
		}
	}
}

func (j *journal) addFrame(data []byte) (*group, error) {
	var f frame
	if err := pack.Unmarshal(data, &f); err != nil {
		return nil, err
	}
	switch f.Part {
	case 0:
		// Any unfinished group was cut off by this one, and never took effect.
		j.parts, j.partial = 1, f.Data
	case j.parts:
		j.parts, j.partial = j.parts+1, append(j.partial, f.Data...)
	default:
		return nil, fmt.Errorf("part %d of a group follows %d others", f.Part, j.parts)
	}
	if f.More {
		return nil, nil
	}
	whole := j.partial
	j.parts, j.partial = 0, nil
	g := &group{size: len(whole)}
	return g, pack.Unmarshal(whole, g)
}

// write commits g, one frame at a time. After an error the position is
// unchanged, so that reading on shows whether g was committed after all.
func (j *journal) write(ctx context.Context, g *group) error {
	data := pack.Marshal(g)
	g.size = len(data)
	at := j.last
	for part := 0; len(data) > 0; part++ {
		n := min(len(data), maxRecord)
		// Every start appends, so this keeps an earlier build out of a store that has no data folder to say its format.
		record := pack.MarshalNewest(frame{Writer: j.writer, Part: part, More: n < len(data), Data: data[:n]})
		if err := j.appendAfter(ctx, at, record); err != nil {
			return err
		}
		at, data = at+1, data[n:]
	}
	j.last, g.end = at, at
	j.parts, j.partial = 0, nil
	return nil
}

// appendAfter is the fence: a record is stored only directly after the last one
// that this writer saw. It resends the same bytes until it knows who holds that
// place. A conflict alone proves nothing, because an earlier send whose
// acknowledgement was lost may be what took it.
func (j *journal) appendAfter(ctx context.Context, last uint64, record []byte) error {
	for {
		stored, err := j.stream.AppendAfter(ctx, last, journalKey, record)
		if stored {
			return nil
		}
		if err == nil {
			var seq uint64
			var found []byte
			seq, found, err = j.stream.Next(ctx, "", last+1)
			switch {
			case err != nil:
			case seq == 0:
				err = errPending
			case seq == last+1 && bytes.Equal(found, record):
				return nil
			default:
				return ErrFenced
			}
		}
		if err := j.retry(ctx, err); err != nil {
			return err
		}
	}
}
