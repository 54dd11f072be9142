package plan

import (
	"bytes"
	"encoding/json"
	"io"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
)

// Store has what the values in a run's ledger name but don't hold.
type Store struct {
	Memo *Memo
	// Blob panics if the blob is gone. The Memo keeps it, for all the runs that share their blobs.
	Blob func(*ledger.Value) json.RawMessage
	// Items is as in a ledger.Source.
	Items func(step string) []*ledger.Value
}

// Load returns a value's JSON. No value is null.
func (s Store) Load(v *ledger.Value) json.RawMessage {
	switch {
	case v == nil:
		return jsonv.Null
	case v.IsBlob():
		return s.Blob(v)
	case !v.InParts():
		return v.JSON
	}
	whole := bytes.NewBuffer(make([]byte, 0, v.Size))
	_ = ledger.Source{Items: s.Items, Blob: func(w io.Writer, v *ledger.Value) error { // a Buffer doesn't fail
		_, err := w.Write(s.Blob(v))
		return err
	}}.Write(whole, v)
	return whole.Bytes()
}

// Open returns a value of the ledger without reading any blob, which waits until its bytes are needed.
func (s Store) Open(m *cost.Meter, v *ledger.Value) *Value {
	open := func(v *ledger.Value) *Value { return s.Open(m, v) }
	switch {
	case v.IsBlob():
		type digest string
		blob := s.Blob // not s, whose Items would keep the run in memory
		shared, _ := s.Memo.value(digest(v.SHA256), func() (*Value, error) {
			return &Value{size: v.Size, stored: v, load: func() json.RawMessage { return blob(v) }}, nil
		})
		return shared
	case !v.InParts():
		return NewValue(s.Load(v))
	case v.Text != nil:
		return compose(m, '"', nil, mapSlice(v.Text, open))
	case v.Object != nil:
		return compose(m, '{', mapSlice(v.Object, func(member ledger.Member) json.RawMessage { return member.Key }),
			mapSlice(v.Object, func(member ledger.Member) *Value { return open(member.Value) }))
	case v.ItemsOf == "" && v.Size <= jsonv.MaxBytes:
		return compose(m, '[', nil, mapSlice(v.List, open))
	}
	// These items are opened as they are asked for, so that the list holds none of them.
	items := v.List
	if v.ItemsOf != "" {
		items = s.Items(v.ItemsOf)
	}
	m.Spend(cost.Copy(8 * len(items)))
	list := &Value{size: v.Size, stored: v, load: func() json.RawMessage { return s.Load(v) }}
	list.parts = &parts{opening: '[', count: len(items), at: func(i int) *Value { return s.Open(nil, items[i]) }}
	if v.Size > jsonv.MaxBytes {
		list.parts.tooLarge, list.parts.oversized = errTakeLess(v.ItemsOf, v.Size), v.Size
	}
	return list
}

// Digest returns that of v's bytes. For an oversized list, which is never read whole, it is of the items' own.
func (v *Value) Digest(m *cost.Meter) string {
	if v.stored.IsBlob() {
		return v.stored.SHA256
	}
	if v.TooLarge() == nil {
		return v.digest.Get(m, cost.Copy(v.size), func() string { return ledger.Digest(v.json(m)) })
	}
	return v.digest.Get(m, 10*v.parts.count, func() string {
		return ledger.Digest(jsonv.Must(v.outline(m)))
	})
}

// outline tells values apart without reading a blob.
func (v *Value) outline(m *cost.Meter) []string {
	if v.parts == nil {
		return []string{v.Digest(m)}
	}
	all := append([]string{string(v.parts.opening)}, mapSlice(v.parts.keys, jsonv.Text)...)
	for i := range v.parts.count {
		all = append(all, ledger.Digest(jsonv.Must(v.parts.at(i).outline(m))))
	}
	return all
}

// Form says how a value is to stand in a ledger.
type Form uint8

const (
	// Whole is in one piece.
	Whole Form = iota
	// Plain is Whole, unless the value has a for_each step's list in it, which is only named.
	Plain
	// Shared is in parts, which runs that share their blobs store once.
	Shared
	// Portable is Shared, and names no step, so that it can stand in another run's ledger.
	Portable
)

// Prepare does all the costly work for Record. The result has the same bytes as v.
func (v *Value) Prepare(m *cost.Meter, form Form) (*Value, error) {
	if v == nil {
		return nil, nil
	}
	if v.parts != nil && (form > Plain || form == Plain && (v.TooLarge() != nil || v.HasItems())) {
		// A value that can't be whole has no other way, so it may take more of its line.
		room := ledger.MaxInline
		if v.TooLarge() != nil {
			room *= 4
		}
		if prepared := v.prepareParts(m, form, &room); room >= 0 {
			return prepared, nil
		}
	}
	if err := v.TooLarge(); err != nil {
		return nil, err
	}
	if v.parts != nil {
		v = v.whole(m)
	}
	if !v.stored.IsBlob() || v.size <= ledger.MaxInline {
		v.json(m)
	}
	if v.size >= MinShared {
		v.Digest(m)
	}
	return v, nil
}

// whole returns v in one piece. Many children may ask that of one list.
func (v *Value) whole(m *cost.Meter) *Value {
	if !v.isItems() {
		return NewValue(v.json(m))
	}
	return v.flat.Get(m, 0, func() *Value { return NewValue(v.json(m)) })
}

// HasItems reports whether v is the list of a for_each step that is only named, or has one inside.
func (v *Value) HasItems() bool {
	for i := 0; v.split() && i < v.parts.count; i++ {
		if v.parts.at(i).HasItems() {
			return true
		}
	}
	return v.isItems()
}

// prepareParts takes from room what v needs of its line, and gives up once that is below zero.
func (v *Value) prepareParts(m *cost.Meter, form Form, room *int) *Value {
	const reference, marks = 100, 30
	switch {
	case v.parts == nil && v.size < MinShared:
		*room -= marks + v.size
		return v
	case v.parts == nil:
		*room -= reference
		v.Digest(m)
		return v
	case v.isItems() && form != Portable:
		*room -= marks + len(v.stored.ItemsOf)
		return v
	}
	before, p := *room, *v.parts
	*room -= marks
	for _, key := range p.keys {
		*room -= len(key)
	}
	var values []*Value
	for i := 0; i < p.count && *room >= 0; i++ {
		m.Spend(10)
		values = append(values, p.at(i).prepareParts(m, form, room))
	}
	if *room < 0 && v.isItems() && v.TooLarge() == nil {
		*room = before
		return v.whole(m).prepareParts(m, form, room)
	}
	p.at = func(i int) *Value { return values[i] }
	return &Value{size: v.size, parts: &p}
}

// Record returns a prepared value as it stands in a ledger. piece does that for each of its
// parts that has no parts itself, and is told if that is a blob already.
func (v *Value) Record(piece func(v *Value, blob *ledger.Value) *ledger.Value) *ledger.Value {
	switch {
	case v == nil:
		return nil
	case v.parts == nil:
		return piece(v, v.stored)
	case v.isItems():
		return v.stored
	}
	p, recorded := v.parts, &ledger.Value{Size: v.size}
	for i := range p.count {
		switch part := p.at(i).Record(piece); p.opening {
		case '{':
			recorded.Object = append(recorded.Object, ledger.Member{Key: p.keys[i], Value: part})
		case '[':
			recorded.List = append(recorded.List, part)
		default:
			recorded.Text = append(recorded.Text, part)
		}
	}
	return recorded
}
