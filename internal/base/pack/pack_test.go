package pack

import (
	"bytes"
	"encoding/json"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

type sample struct {
	Name  string            `json:"name"`
	Count int64             `json:"count"`
	Cost  float64           `json:"cost"`
	Raw   json.RawMessage   `json:"raw"`
	Env   map[string]string `json:"-" msgpack:"env"`
	Inner []sample          `json:"inner,omitempty"`
	At    time.Time         `json:"at"`
}

var full = sample{
	Name: strings.Repeat("é", 40_000), Count: math.MinInt64, Cost: 0.5, Raw: json.RawMessage(`18446744073709551615`),
	Env: map[string]string{"A": "b"}, Inner: []sample{{Name: "x", At: time.Unix(1, 0)}}, At: time.Unix(1e9, 7),
}

func TestRoundTrip(t *testing.T) {
	var got sample
	if err := Unmarshal(Marshal(full), &got); err != nil || !reflect.DeepEqual(got, full) {
		t.Fatalf("got %.200v, %v", got, err)
	}
}

func TestHostileBytesAreRefused(t *testing.T) {
	for name, c := range map[string]struct {
		data []byte
		want error
	}{
		"empty":       {nil, errShort},
		"huge list":   {[]byte{Version, 0xdd, 0xff, 0xff, 0xff, 0xff}, errLong},
		"hollow map":  {[]byte{Version, 0xde, 0xff, 0xff}, errShort},
		"huge string": {[]byte{Version, 0xdb, 0xff, 0xff, 0xff, 0xff}, errShort},
		"deep":        {append([]byte{Version}, bytes.Repeat([]byte{0x91}, 1<<20)...), errDeep},
		"trailing":    {[]byte{Version, 0xc0, 0xc0}, errTrailing},
		"unused code": {[]byte{Version, 0xc1}, errCode},
	} {
		if err := Unmarshal(c.data, new([]sample)); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

func TestNewerVersionIsRefusedByName(t *testing.T) {
	err := Unmarshal([]byte{Version + 1, 0xc0}, new(sample))
	if !errors.Is(err, ErrNewer) || !strings.Contains(err.Error(), "version 2") {
		t.Fatalf("got %v", err)
	}
	if err := Unmarshal([]byte("junk"), new(sample)); err == nil || errors.Is(err, ErrNewer) {
		t.Fatalf("text is damage, but got %v", err)
	}
}

// FuzzGuard holds the guard to the library: what it passes, the library reads
// as exactly one value, and decoding it never panics.
func FuzzGuard(f *testing.F) {
	f.Add(Marshal(full.Inner[0])[1:])
	f.Add(Marshal([]any{1, -200, 1 << 40, float32(1), 1.5, "x", []byte{1}, nil, true})[1:])
	f.Add([]byte{0xdd, 0xff, 0xff, 0xff, 0xff})
	f.Add([]byte{0x81, 0xa2, 'a', 't', 0xc0})
	f.Fuzz(func(t *testing.T, data []byte) {
		_ = Unmarshal(append([]byte{Version}, data...), new(sample))
		if guard(data) != nil {
			return
		}
		r := bytes.NewReader(data)
		if err := msgpack.NewDecoder(r).Skip(); err != nil || r.Len() != 0 {
			t.Fatalf("the guard passed %x; the library says %v, with %d bytes left", data, err, r.Len())
		}
	})
}
