// Package pack is the binary encoding of everything on the bus: a version byte,
// then msgpack. It checks bytes before the decoder sees them, because the
// decoder allocates whatever a length prefix asks for and recurses without limit.
package pack

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/vmihailenco/msgpack/v5"
	"github.com/vmihailenco/msgpack/v5/msgpcode"
)

// Version is the format of the data that this build stores, and the newest that it reads.
const Version = 2

// lastVersion keeps versions below any printable byte, so that stray text
// counts as damage and not as the work of a later release.
const lastVersion = 31

// ErrNewer says that a later release wrote something. The data is not damaged,
// so the caller must leave it as it is.
var ErrNewer = errors.New("a newer Rostrum wrote it")

// Newer is the error for something that has a later version than this build reads.
func Newer(version, known int) error {
	return fmt.Errorf("%w, in format version %d, but this build reads version %d: upgrade it", ErrNewer, version, known)
}

// scratch holds buffers for reuse, so that each message need not grow its own.
var scratch = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Marshal encodes v as version 1, which every build reads. Fields take the names of their
// msgpack or json tags. It panics on a type that msgpack can't hold, which is a bug in the caller.
func Marshal(v any) []byte { return marshal(1, v) }

// MarshalNewest is Marshal for what an earlier build must refuse, because it would get it wrong.
func MarshalNewest(v any) []byte { return marshal(Version, v) }

func marshal(version byte, v any) []byte {
	buf, _ := scratch.Get().(*bytes.Buffer)
	buf.Reset()
	buf.WriteByte(version)
	enc := msgpack.GetEncoder()
	defer msgpack.PutEncoder(enc)
	enc.Reset(buf)
	enc.SetCustomStructTag("json")
	enc.UseCompactInts(true)
	if err := enc.Encode(v); err != nil {
		panic(fmt.Sprintf("pack: encode %T: %v", v, err))
	}
	if buf.Cap() > 1<<20 {
		return buf.Bytes() // too large to copy, or to keep
	}
	defer scratch.Put(buf)
	return bytes.Clone(buf.Bytes())
}

// Unmarshal decodes data into v, in memory proportional to len(data). Fields
// that v lacks are ignored. Integer fields of v should be 64 bits wide: the
// decoder truncates to narrower ones silently.
func Unmarshal(data []byte, v any) (err error) {
	if len(data) == 0 {
		return errShort
	}
	switch version := int(data[0]); {
	case version == 0 || version > lastVersion:
		return fmt.Errorf("malformed message: it starts with %#x, which is no format version", version)
	case version > Version:
		return Newer(version, Version)
	}
	if err := guard(data[1:]); err != nil {
		return err
	}
	// The decoder panics on some mismatches of type, such as nil for a time.
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("malformed message: %v", p)
		}
	}()
	dec := msgpack.GetDecoder()
	defer msgpack.PutDecoder(dec)
	dec.Reset(bytes.NewReader(data[1:]))
	dec.SetCustomStructTag("json")
	return dec.Decode(v)
}

const (
	// Users' values travel as opaque bytes, so only Rostrum's own types nest.
	maxDepth = 16
	// One byte can stand for a whole struct in a list, so a count can be unsafe
	// even if the message has that many bytes. The longest real list has an
	// element for each line of a commit or each live run.
	maxElements = 1 << 21
)

var (
	errShort    = errors.New("malformed message: it ends early")
	errTrailing = errors.New("malformed message: bytes follow its end")
	errDeep     = errors.New("malformed message: nested too deep")
	errLong     = errors.New("malformed message: too many elements")
	errCode     = errors.New("malformed message: unknown type code")
)

// guard checks that data is exactly one msgpack value, of bounded depth, whose
// every length is backed by bytes that are there.
func guard(data []byte) error {
	rest, err := skip(data, 0)
	if err == nil && len(rest) > 0 {
		return errTrailing
	}
	return err
}

func skip(data []byte, depth int) ([]byte, error) {
	if depth > maxDepth {
		return nil, errDeep
	}
	if len(data) == 0 {
		return nil, errShort
	}
	s, ok := shapeOf(data[0])
	if !ok {
		return nil, errCode
	}
	data = data[1:]
	if len(data) < s.prefix {
		return nil, errShort
	}
	n := s.length
	for _, b := range data[:s.prefix] {
		n = n<<8 | uint64(b)
	}
	data = data[s.prefix:]
	if s.children == 0 {
		n += s.extra
		if n > uint64(len(data)) {
			return nil, errShort
		}
		return data[n:], nil
	}
	if n > maxElements {
		return nil, errLong
	}
	for range n * s.children {
		var err error
		data, err = skip(data, depth+1)
		if err != nil {
			return nil, err
		}
	}
	return data, nil
}

// shape says what follows a type code.
type shape struct {
	prefix   int    // bytes that hold the length
	length   uint64 // the length, when the code itself holds it
	extra    uint64 // bytes that the length leaves out
	children uint64 // values for each unit of length; 0 when the unit is a byte
}

func shapeOf(c byte) (shape, bool) {
	switch {
	case msgpcode.IsFixedNum(c), c == msgpcode.Nil, c == msgpcode.False, c == msgpcode.True:
		return shape{}, true
	case msgpcode.IsFixedMap(c):
		return shape{length: uint64(c & msgpcode.FixedMapMask), children: 2}, true
	case msgpcode.IsFixedArray(c):
		return shape{length: uint64(c & msgpcode.FixedArrayMask), children: 1}, true
	case msgpcode.IsFixedString(c):
		return shape{length: uint64(c & msgpcode.FixedStrMask)}, true
	case c >= msgpcode.Bin8 && c <= msgpcode.Bin32:
		return shape{prefix: 1 << (c - msgpcode.Bin8)}, true
	case c >= msgpcode.Ext8 && c <= msgpcode.Ext32:
		return shape{prefix: 1 << (c - msgpcode.Ext8), extra: 1}, true
	case c == msgpcode.Float, c == msgpcode.Double:
		return shape{length: 4 << (c - msgpcode.Float)}, true
	case c >= msgpcode.Uint8 && c <= msgpcode.Int64:
		return shape{length: 1 << ((c - msgpcode.Uint8) % 4)}, true
	case c >= msgpcode.FixExt1 && c <= msgpcode.FixExt16:
		return shape{length: 1 << (c - msgpcode.FixExt1), extra: 1}, true
	case c >= msgpcode.Str8 && c <= msgpcode.Str32:
		return shape{prefix: 1 << (c - msgpcode.Str8)}, true
	case c == msgpcode.Array16, c == msgpcode.Array32:
		return shape{prefix: 2 << (c - msgpcode.Array16), children: 1}, true
	case c == msgpcode.Map16, c == msgpcode.Map32:
		return shape{prefix: 2 << (c - msgpcode.Map16), children: 2}, true
	}
	return shape{}, false
}
