package engine

import (
	"encoding/json"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// sharedValues belongs to all the runs that have one owner of their blobs. Through it, they store and
// hold a large value once between them. A takeover starts it afresh, which costs at most one more copy.
type sharedValues struct {
	blobs Blobs
	owner string
	memo  plan.Memo
	// seen has the digest of each piece that recordValue has met, and whether that is a blob yet.
	seen map[string]bool
}

// findShared is for a run whose lineage is known.
func (r *Run) findShared() {
	owner, e := r.BlobOwner(), r.engine
	if e != nil && e.shared[owner] != nil {
		r.shared = e.shared[owner]
		return
	}
	r.shared = &sharedValues{blobs: r.blobs, owner: owner}
	if e != nil {
		e.shared[owner] = r.shared
	}
}

func (s *sharedValues) blob(v *ledger.Value) json.RawMessage { return must(s.blobs.Get(s.owner, v)) }

func (r *Run) values() plan.Store {
	return plan.Store{Memo: &r.shared.memo, Blob: r.shared.blob, Items: r.itemOutputs}
}

// load returns a value's JSON. No value is null.
func (r *Run) load(v *ledger.Value) json.RawMessage {
	if v != nil && v.JSON != nil {
		return v.JSON
	}
	return r.values().Load(v)
}

func (r *Run) loadText(v *ledger.Value) (text string) {
	must(0, json.Unmarshal(r.load(v), &text))
	return text
}

// loadPlan gives the children of a fan one plan between them, however large.
func (r *Run) loadPlan(v *ledger.Value) *plan.Plan {
	if v.Len() < plan.MinShared {
		return must(plan.LoadShared(r.load(v)))
	}
	type planDigest string
	return must(plan.Remember(&r.shared.memo, planDigest(v.Digest()), func() (*plan.Plan, int, error) {
		p, err := plan.Load(r.load(v))
		return p, v.Len(), err
	}))
}

// parsed returns a value as expressions see it.
func (r *Run) parsed(m *cost.Meter, kept *cost.Once[*plan.Value], v *ledger.Value) *plan.Value {
	return kept.Get(m, 0, func() *plan.Value { return r.values().Open(m, v) })
}

// value makes JSON fit for an event.
func (d *decision) value(raw json.RawMessage) *ledger.Value {
	d.spend(cost.Scan(len(raw)))
	return d.hold(ledger.NewValue(raw), raw)
}

// hold is value for JSON that has been hashed already.
func (d *decision) hold(v *ledger.Value, raw json.RawMessage) *ledger.Value {
	if v.IsBlob() {
		d.blobs.Hold(d.BlobOwner(), v, raw)
	}
	return v
}

func (d *decision) text(text string) *ledger.Value { return d.value(jsonv.Must(text)) }

// outputValue is value for a task's output, which in a child may be a shared one that is handed back.
func (d *decision) outputValue(raw json.RawMessage) *ledger.Value {
	if d.lineage != nil && len(raw) >= plan.MinShared && len(raw) <= ledger.MaxInline {
		if v := ledger.NewBlob(raw); d.shared.seen[v.SHA256] {
			return v
		}
	}
	return d.value(raw)
}

// form is how a run's own values stand in its ledger. A root has nobody to share them with.
func (r *Run) form() plan.Form {
	if r.lineage == nil {
		return plan.Plain
	}
	return plan.Shared
}

// recordValue makes a value that was prepared in the given form fit for an event, at no cost for what it shares.
// A piece that would fit in the line is a blob only from its second use, since each blob is a write of its own.
func (d *decision) recordValue(v *plan.Value, form plan.Form) *ledger.Value {
	s, room, named := d.shared, ledger.MaxInline, false
	recorded := v.Record(func(piece *plan.Value, blob *ledger.Value) *ledger.Value {
		size := piece.Size()
		inline := size < plan.MinShared || form < plan.Shared && piece == v && size <= room
		if !inline && blob == nil {
			digest := piece.Digest(nil)
			held, seen := s.seen[digest]
			if inline = !seen && size <= room; !inline {
				blob = &ledger.Value{SHA256: digest, Size: size}
			}
			if !inline && !held {
				s.blobs.Hold(s.owner, blob, piece.JSON())
			}
			if s.seen == nil {
				s.seen = map[string]bool{}
			}
			s.seen[digest] = !inline
		}
		if !inline {
			named = true
			return blob
		}
		d.spend(cost.Scan(size))
		if size >= plan.MinShared {
			room -= size
		}
		return &ledger.Value{JSON: piece.JSON()}
	})
	if recorded.InParts() && !named && !v.HasItems() && v.Size() <= ledger.MaxInline {
		return &ledger.Value{JSON: v.JSON()}
	}
	return recorded
}
