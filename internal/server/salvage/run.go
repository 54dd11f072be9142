package salvage

import (
	"context"
	"errors"
	"io"
	"time"

	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// run is what can be trusted of one ledger.
type run struct {
	id      string
	summary *store.Summary
	parent  *ledger.Lineage
	// kept counts the first lines, which are to be copied, and known those that it had at least.
	kept, known uint64
	sealed      bool
	// children has the line that starts each, and collected the one that takes its result.
	children, collected map[string]uint64
	// lostBlobs are those named by the lines that were read.
	lostBlobs []string
	// dropped says that its parent no longer starts it, and would start another run under its id.
	dropped bool
}

func (r *run) unfinished() bool { return r.kept > 0 && !r.sealed }

// line is one that follows from all before it.
type line struct {
	text       []byte
	event      *ledger.Event
	endsCommit bool
}

// walk visits a ledger from its start, for as long as its chain holds and visit returns nil.
// It returns how many lines the ledger is known to have had.
func (s *salvage) walk(ctx context.Context, id string, visit func(line) error) (known uint64, err error) {
	var verifier ledger.Verifier
	var at uint64
	known = s.remains.Length(id)
	broken := false
	for piece, err := range s.remains.Pieces(ctx, id) {
		if err != nil {
			return 0, err
		}
		last := piece.First + uint64(len(piece.Lines)) - 1
		known = max(known, last)
		for !broken && piece.First <= at+1 && at < last {
			text := piece.Lines[at+1-piece.First]
			e, err := verifier.Add(text)
			if errors.Is(err, pack.ErrNewer) {
				return 0, err
			}
			if broken = e == nil || e.Run != id; broken {
				break
			}
			at++
			if err := visit(line{text, e, piece.EndsCommit && at == last}); err != nil {
				return 0, err
			}
		}
	}
	return known, nil
}

// survey decides how much of a ledger to keep. One that can't be kept whole is cut between two
// decisions, since half of one could leave a step waiting for ever; a decision's events share their time.
// An unfinished one is also cut before the first blob that is lost, without which it could not go on.
func (s *salvage) survey(ctx context.Context, id string) (r *run, err error) {
	r = &run{id: id}
	if r.summary, err = s.remains.Summary(ctx, id); err != nil {
		return nil, err
	}
	var last line
	var decided time.Time
	var decision uint64 // the lines before the present one
	var usable uint64   // the lines before the decision that names the first lost blob
	r.known, err = s.walk(ctx, id, func(l line) error {
		e := l.event
		if !e.Time.Equal(decided) {
			decided, decision = e.Time, e.Seq-1
		}
		last = l
		r.note(e)
		for _, blob := range e.Blobs() {
			intact, err := s.blobIntact(ctx, r.parent.BlobOwner(id), blob.SHA256)
			if err != nil {
				return err
			}
			if !intact && len(r.lostBlobs) == 0 {
				usable = decision
			}
			if !intact {
				r.lostBlobs = append(r.lostBlobs, blob.SHA256)
			}
		}
		return nil
	})
	if err != nil || last.event == nil {
		return r, err
	}
	r.kept, r.sealed = last.event.Seq, last.event.Type == ledger.RunSealed
	switch {
	case len(r.lostBlobs) > 0 && (!r.sealed || r.summary == nil):
		r.kept, r.sealed = usable, false
	case !r.sealed && !last.endsCommit && decision > 0 && id != ledger.System:
		r.kept = decision
	}
	return r, nil
}

func (r *run) note(e *ledger.Event) {
	if e.Type == ledger.RunSubmitted {
		r.parent = e.Data.Parent
	}
	if e.Type == ledger.ChildStarted {
		if r.children == nil {
			r.children, r.collected = map[string]uint64{}, map[string]uint64{}
		}
		r.children[e.Data.Child] = e.Seq
	}
	if e.Type == ledger.ChildEnded && r.collected != nil {
		r.collected[e.Data.Child] = e.Seq
	}
}

type blob struct{ owner, digest string }

func (s *salvage) blobIntact(ctx context.Context, owner, digest string) (bool, error) {
	key := blob{owner, digest}
	if _, read := s.intact[key]; !read {
		err := streams.Blobs{Stream: s.from["BLOBS"]}.Copy(ctx, io.Discard, owner, digest)
		if err != nil && !errors.Is(err, ledger.ErrDamaged) {
			return false, err
		}
		s.intact[key] = err == nil
	}
	return s.intact[key], nil
}

func (r *run) keeps(line uint64) bool { return line != 0 && line <= r.kept }

// awaited reports whether r's parent has yet to take its result.
func (s *salvage) awaited(r *run) bool {
	if r.parent == nil || len(r.lostBlobs) > 0 {
		return false
	}
	parent := s.runs[r.parent.Run]
	return parent != nil && parent.unfinished() && !parent.keeps(parent.collected[r.id])
}

// disowned reports whether an unfinished run above r could start another under r's id.
func (s *salvage) disowned(r *run) bool {
	if r.parent == nil {
		return false
	}
	if parent := s.runs[r.parent.Run]; parent != nil && parent.kept > 0 {
		return parent.unfinished() && !parent.keeps(parent.children[r.id]) || s.disowned(parent)
	}
	root := s.runs[r.parent.Root]
	return root != nil && root.unfinished()
}
