package textenc_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/rostrum/internal/base/textenc"
)

// FuzzDecode checks that what Decode accepts is plain text, which then survives
// every way of saving it.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{"name: 東京 😀\r\n\r", "\xef\xbb\xbfa", "\xff\xfea\x00\x3d\xd8", "a\x00:\x00", "caf\xe9"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, saved []byte) {
		before := bytes.Clone(saved)
		decoded, err := textenc.Decode(saved)
		if !bytes.Equal(saved, before) {
			t.Fatalf("the input became %q", saved)
		}
		if err != nil {
			if !strings.HasSuffix(err.Error(), "save it as UTF-8") {
				t.Fatalf("no fix is named in: %v", err)
			}
			return
		}
		want := string(decoded)
		if !utf8.ValidString(want) || strings.ContainsAny(want, "\r\x00") || strings.HasPrefix(want, "\ufeff") {
			t.Fatalf("got %q", want)
		}
		marked := "\ufeff" + strings.ReplaceAll(want, "\n", "\r\n")
		forms := []string{want, marked}
		if !strings.Contains(want, "\ufffd") {
			forms = append(forms, encode(marked, binary.LittleEndian), encode(marked, binary.BigEndian))
		}
		for _, again := range forms {
			if got, err := textenc.Decode([]byte(again)); string(got) != want || err != nil {
				t.Fatalf("Decode(%q) = %q, %v; want %q", again, got, err, want)
			}
		}
	})
}
