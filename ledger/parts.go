package ledger

import (
	"encoding/json"
	"fmt"
	"io"

	"example.com/rostrum/internal/base/jsonv"
)

// Member is a key of an object in parts, as a JSON string, with its value.
type Member struct {
	Key json.RawMessage `json:"key"`
	*Value
}

// InParts reports whether v's bytes must be put together from other values.
func (v *Value) InParts() bool {
	return v != nil && (v.Object != nil || v.List != nil || v.Text != nil || v.ItemsOf != "")
}

// Len is the length of v's JSON. No value is null.
func (v *Value) Len() int {
	if v == nil {
		return len(jsonv.Null)
	}
	return v.Size + len(v.JSON)
}

func (v *Value) appendBlobs(blobs []*Value) []*Value {
	if v.IsBlob() {
		return append(blobs, v)
	}
	if v == nil {
		return blobs
	}
	for _, m := range v.Object {
		blobs = m.appendBlobs(blobs)
	}
	for _, parts := range [...][]*Value{v.List, v.Text} {
		for _, part := range parts {
			blobs = part.appendBlobs(blobs)
		}
	}
	return blobs
}

// Source has what a Value names but doesn't hold.
type Source struct {
	// Blob writes a blob's bytes to w.
	Blob func(w io.Writer, v *Value) error
	// Items returns the outputs of a for_each step's items, with nil for one that has none.
	Items func(step string) []*Value
}

// Write writes v's JSON to w a part at a time, in many small writes.
func (s Source) Write(w io.Writer, v *Value) (err error) {
	put := func(text []byte) {
		if err == nil {
			_, err = w.Write(text)
		}
	}
	each := func(marks string, count int, part func(i int) error) {
		put([]byte(marks[:1]))
		for i := 0; i < count && err == nil; i++ {
			if i > 0 {
				put([]byte(marks[1 : len(marks)-1]))
			}
			if err == nil {
				err = part(i)
			}
		}
		put([]byte(marks[len(marks)-1:]))
	}
	switch {
	case v == nil:
		put(jsonv.Null)
	case v.IsBlob():
		return s.Blob(w, v)
	case v.Object != nil:
		each("{,}", len(v.Object), func(i int) error {
			if _, err := fmt.Fprintf(w, "%s:", v.Object[i].Key); err != nil {
				return err
			}
			return s.Write(w, v.Object[i].Value)
		})
	case v.Text != nil:
		each(`""`, len(v.Text), func(i int) error { return s.Write(&unquoter{w: w, size: v.Text[i].Len()}, v.Text[i]) })
	case v.InParts():
		list := v.List
		if v.ItemsOf != "" {
			list = s.Items(v.ItemsOf)
		}
		each("[,]", len(list), func(i int) error { return s.Write(w, list[i]) })
	default:
		put(v.JSON)
	}
	return err
}

// unquoter passes on all but the first and the last of size bytes.
type unquoter struct {
	w        io.Writer
	at, size int
}

func (u *unquoter) Write(p []byte) (int, error) {
	from, to := max(0, 1-u.at), min(len(p), u.size-1-u.at)
	u.at += len(p)
	if from < to {
		if _, err := u.w.Write(p[from:to]); err != nil {
			return 0, err
		}
	}
	return len(p), nil
}
