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
)

// Version is the format that this build writes, and the newest that it reads.
const Version = 1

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

// Marshal encodes v. Fields take the names of their msgpack or json tags.
// It panics on a type that msgpack can't hold, which is a bug in the caller.
func Marshal(v any) []byte {
	buf, _ := scratch.Get().(*bytes.Buffer)
	buf.Reset()
	buf.WriteByte(Version)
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
