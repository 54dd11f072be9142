package files

import (
	"bytes"
	"io"
	"path"

	"example.com/rostrum/internal/base/redact"
)

const (
	// keyBytes is how far from a line of a private key its header is looked for.
	keyBytes = 64 << 10
	// secretBytes is how far to either side of a cut a secret is looked for.
	secretBytes = 8 << 10
)

// excerpts shows parts of a file. Whether a part is secret can be told only from
// what is around it, and the agent's own search may not have reached this file.
type excerpts struct {
	file io.ReaderAt
	path string
	mask func(string) string

	// around is the bytes that were last read, which begin at start, and found has their secrets.
	around []byte
	found  redact.Found
	start  int64
	atEnd  bool
}

func (t *tree) excerpts(name string, file io.ReaderAt) *excerpts {
	return &excerpts{file: file, path: path.Join(t.dir, name), mask: t.mask}
}

func (t *tree) holdsSecret(name, text string) bool {
	e := t.excerpts(name, nil)
	e.found.Search(e.path, text)
	return e.hide([]byte(text)) != printable([]byte(text))
}

func (e *excerpts) hide(text []byte) string { return e.mask(e.found.Hide(printable(text))) }

// show returns the text between two offsets, masked. Each call starts no earlier than the last.
func (e *excerpts) show(from, to int64) string {
	if !e.atEnd && to+keyBytes > e.start+int64(len(e.around)) {
		e.start = max(from-keyBytes, 0)
		e.around = make([]byte, to+2*keyBytes-e.start)
		n, err := e.file.ReadAt(e.around, e.start)
		e.around, e.atEnd = e.around[:n], err != nil
		e.found.Search(e.path, string(e.around))
	}
	i, j := min(int(from-e.start), len(e.around)), min(int(to-e.start), len(e.around))
	// A line that is cut is masked whole, since half of a secret would escape.
	before, after := e.around[max(i-secretBytes, 0):i], e.around[j:min(j+secretBytes, len(e.around))]
	before = before[bytes.LastIndexByte(before, '\n')+1:]
	after, _, _ = bytes.Cut(after, []byte("\n"))
	if j > i && e.around[j-1] == '\n' {
		after = nil
	}
	shown := e.hide(e.around[i-len(before) : j+len(after)])
	shown = shown[commonPrefix(shown, e.hide(before)):]
	return printable([]byte(shown[:len(shown)-commonSuffix(shown, e.hide(after))]))
}
