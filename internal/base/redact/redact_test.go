package redact

import "testing"

const key = "first line\r\n  \"second\" line\nend"

func TestLinesOfASecretAreHidden(t *testing.T) {
	m := New([]string{key, "", "padded-key\n"})
	for text, want := range map[string]string{
		"<" + key + ">": "<[secret]>",
		"f:1:first line\nf:2:  \"second\" line\n": "f:1:[secret]\nf:2:  [secret]\n",
		`{"a":"\"second\" line"}`:                 `{"a":"[secret]"}`,
		"padded-key, the end":                     "[secret], the end",
	} {
		if got := m.Hide(text); got != want {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	}
}

func TestAStreamIsHiddenAsTheWholeWouldBe(t *testing.T) {
	m := New([]string{key, "abcab", "x"})
	const text = "so " + key + ", first line\r\n abcabd x ab."
	for size := 1; size < len(text); size++ {
		got, stream := "", Stream{Mask: m}
		for at := 0; at < len(text); at += size {
			got += string(stream.Next([]byte(text[at:min(at+size, len(text))])))
		}
		got += string(stream.Rest())
		if want := "so [secret], [secret]\r\n [secret]d [secret] ab."; got != want {
			t.Errorf("in pieces of %d: got %q, want %q", size, got, want)
		}
	}
}
