package ledger

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"example.com/rostrum/internal/base/jsonv"
)

// MaxInline is the size past which a value is a blob. It keeps every line far
// below the bus's limit on a message.
const MaxInline = 64 << 10

// Value is a user's JSON in an event: the JSON itself, the digest and size of a
// blob that holds it, or its size and its parts. Each has separate fields, so
// nothing inside a user's value is ever taken for a reference.
type Value struct {
	JSON   json.RawMessage `json:"value,omitempty"`
	SHA256 string          `json:"sha256,omitempty"`
	Size   int             `json:"size,omitempty"`

	// A value in parts has one of the rest. Its parts are blobs that many runs share, and what stands beside them.
	Object []Member `json:"object,omitempty"`
	List   []*Value `json:"list,omitempty"`
	// Text is one string, as strings that follow each other.
	Text []*Value `json:"text,omitempty"`
	// ItemsOf names a for_each step of the same run. The value is the list of its
	// items' outputs, with null for an item that has none.
	ItemsOf string `json:"items_of,omitempty"`
}

// NewValue wraps compact JSON. If the result is a blob, the caller must store
// raw before any event that names it.
func NewValue(raw json.RawMessage) *Value {
	if len(raw) <= MaxInline {
		return &Value{JSON: raw}
	}
	return NewBlob(raw)
}

// NewBlob stands for any bytes, JSON or not, which the caller must store.
func NewBlob(data []byte) *Value { return &Value{SHA256: Digest(data), Size: len(data)} }

// IsBlob reports whether v stands for bytes that are stored elsewhere.
func (v *Value) IsBlob() bool { return v != nil && v.SHA256 != "" }

// Digest returns the digest of v's bytes, wherever they are stored. For a value
// in parts, whose bytes are never hashed together, it is that of v as it stands in its line.
func (v *Value) Digest() string {
	switch {
	case v.IsBlob():
		return v.SHA256
	case v.InParts():
		return Digest(jsonv.Must(v))
	}
	return Digest(v.JSON)
}

// Digest returns the SHA-256 of data, in hex.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
