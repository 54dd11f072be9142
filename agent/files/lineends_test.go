package files

import (
	"os"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

// changes makes a call on a file that holds before. It wants the file to hold
// want, or if that starts with !, to be as it was after an error with the rest.
func (f fixture) changes(tool string, a args, before, want string) {
	f.Helper()
	expect.NoError(f, os.WriteFile(f.dir+"/f", []byte(before), 0o600))
	a["path"] = "f"
	if reason, refused := strings.CutPrefix(want, "!"); refused {
		f.fails(tool, a, reason)
		want = before
	} else if _, err := f.call(tool, a); err != nil {
		f.Errorf("%s %q in %q: %v", tool, a, before, err)
	}
	if got, _ := os.ReadFile(f.dir + "/f"); string(got) != want {
		f.Errorf("%s %q in %q: got %q, want %q", tool, a, before, got, want)
	}
}

func TestWritingKeepsAFilesForm(t *testing.T) {
	const bom = byteOrderMark
	f := setUp(t, "")
	for _, c := range [][3]string{
		{bom + "a\r\nb\r\n", "a\nc\n", bom + "a\r\nc\r\n"},
		{bom + "a\r\nb\r\n", bom + "a\r\nc\nd", bom + "a\r\nc\r\nd"},
		{bom + "a\n", "é\n", bom + "é\n"},
		{"a\rb\r", "a\nc\r", "a\rc\r"},
		{"a\n", "a\r\nb\r\n", "a\r\nb\r\n"},
		{"", "a\r\nb\n", "a\r\nb\n"},
		{"a\uFFFD\n", "b\uFFFD\n", "b\uFFFD\n"},
		{"a\r\nb\n", "a\r\nb\n", "a\r\nb\n"},
		{"a\r\nb\n", "a\nc\n", "!more than one kind"},
		{"a\rb\n", "a\nc\n", "!more than one kind"},
		{"caf\xe9 open\n", "caf\uFFFD closed\n", "!not UTF-8"},
		{"caf\xe9 open\n", "café closed\n", "!not UTF-8"},
		{strings.Repeat("a", sniffBytes) + "\x00", "b", "!not UTF-8"},
		{"\xff\xfea\x00", "b", "!UTF-16"},
		{"\xfe\xff\x4e\x2d", "b", "!UTF-16"},
		{"a\nb\n", "c\n[These are lines 1 to 1: continue with offset 2.]", "!left out"},
		{"a\nb\n", "c\n[2 bytes left out: read_result {} reads on]\nb", "!left out"},
		{"[2 bytes left out]", "[2 bytes left out]!", "[2 bytes left out]!"},
	} {
		f.changes("write_file", args{"content": c[1]}, c[0], c[2])
	}
}

func TestEditingKeepsAFilesForm(t *testing.T) {
	const bom = byteOrderMark
	f := setUp(t, "")
	for _, c := range [][4]string{
		{"a\r\nb\r\nd\r\n", "b", "b\nc", "a\r\nb\r\nc\r\nd\r\n"},
		{"a\r\nb", "b", "b\nc", "a\r\nb\r\nc"},
		{"a\r\nb\r\n", "\nb", "", "a\r\n"},
		{"a\r\nb\r\n", "\nb", "\nc\nd", "a\r\nc\r\nd\r\n"},
		{"a\r\nb\r\n", "a\r\nb", "c\nd\r\ne", "c\r\nd\r\ne\r\n"},
		{"a\r\nb\r\n", "a\r", "c", "c\r\nb\r\n"},
		{"a\rb\r", "a\nb", "a\nc\nb", "a\rc\rb\r"},
		{"a\r\nb\nc\r\n", "b", "b\nx", "a\r\nb\nx\nc\r\n"},
		{"a\r\nb\nc\r\n", "a\nb\nc", "a\nx\nc", "a\r\nx\nc\r\n"},
		{"a\r\nb\nc\r\n", "a\nb\nc", "x\nb\ny", "!more than one kind"},
		{"a\r\nb\nc\r\n", "b\n", "b\r\n", "a\r\nb\r\nc\r\n"},
		{"a\r\nb\na\nb\n", "a\nb", "c", "!lines 1 and 3"},
		{"1%\r2%\nb\n", "b", "b\nc", "1%\r2%\nb\nc\n"},
		{"a\nb\n", "a", "a\r\nc", "!mix line ends"},
		{"a", "a", "a\r\nb", "a\r\nb"},
		{bom + "a\n", "a", "b", bom + "b\n"},
		{bom + "a\n", bom + "a", "b", bom + "b\n"},
		{bom + "a\n", "a", bom + "b", bom + "b\n"},
		{bom + "a\n", bom, "", "a\n"},
		{"é\r\n", "é", "è\n€", "è\r\n€\r\n"},
		{"caf\xe9 open\r\n", "open", "closed\nnow", "caf\xe9 closed\r\nnow\r\n"},
		{"caf\xe9 open\n", "open", "fermé", "!only ASCII"},
		{"caf\xe9 open\n", "caf\uFFFD open", "closed", "!leave it out"},
		{"\xfe\xff\x4e\x2d", "N", "b", "!UTF-16"},
	} {
		f.changes("edit_file", args{"old": c[1], "new": c[2]}, c[0], c[3])
	}
}

// FuzzEdit holds an edit of a file with CRLF to the same edit of one with LF.
func FuzzEdit(f *testing.F) {
	f.Add("a\nb\n\nc", "\nb\n", "x\n")
	f.Add("a\r\nb\r", "\r", "\n")
	f.Fuzz(func(t *testing.T, text, before, after string) {
		if before == "" || before == after {
			return
		}
		want, _, wantErr := substitute("f", text, before, after)
		if strings.ContainsAny(text+before+after, "\r"+byteOrderMark) || !strings.Contains(text, "\n") {
			return
		}
		if wantErr == nil && want != strings.Replace(text, before, after, 1) {
			t.Fatalf("got %q", want)
		}
		got, _, err := substitute("f", strings.ReplaceAll(text, "\n", "\r\n"), before, after)
		if (err == nil) != (wantErr == nil) || got != strings.ReplaceAll(want, "\n", "\r\n") {
			t.Fatalf("got %q, %v; with LF, %q, %v", got, err, want, wantErr)
		}
	})
}
