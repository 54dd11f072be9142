package textenc_test

import (
	"bytes"
	"encoding/binary"
	"strings"
	"testing"
	"unicode/utf16"
	"unicode/utf8"

	"example.com/rostrum/internal/base/textenc"
)

func encode(text string, order binary.AppendByteOrder) string {
	var b []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		b = order.AppendUint16(b, unit)
	}
	return string(b)
}

func TestDecode(t *testing.T) {
	for _, want := range []string{"", "a", "# 東京一\nname: 😀\n\n"} {
		for _, newline := range []string{"\n", "\r\n", "\r"} {
			text := strings.ReplaceAll(want, "\n", newline)
			marked := "\ufeff" + text
			for _, saved := range []string{text, marked, "\ufeff" + marked, encode(marked, binary.LittleEndian), encode(marked, binary.BigEndian)} {
				if got, err := textenc.Decode([]byte(saved)); string(got) != want || err != nil {
					t.Errorf("Decode(%q) = %q, %v", saved, got, err)
				}
			}
		}
	}
}

func TestDecodeRefuses(t *testing.T) {
	for saved, want := range map[string]string{
		"a\r\ncaf\xe9":                  "the byte 0xE9 (line 2)",
		"\ufeffcaf\xe9":                 "the byte 0xE9 (line 1)",
		"a\x00:\x00":                    "UTF-16 without a byte order mark",
		"\x00a\x00:":                    "UTF-16 without a byte order mark",
		"name: a\x00b":                  "NUL byte",
		"\xff\xfe\x00\x00a\x00\x00\x00": "UTF-32",
		"a\x00\x00\x00b\x00\x00\x00":    "not UTF-8 or UTF-16",
		"\xff\xfea\x00b":                "cut short",
		"\xff\xfe\x3d\xd8a\x00":         "cut short",
	} {
		if _, err := textenc.Decode([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("Decode(%q) = %v, want %s", saved, err, want)
		}
	}
}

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
