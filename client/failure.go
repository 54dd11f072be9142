package client

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"

	"example.com/rostrum/runs"
)

// checkedBody reads a response that the server may give up midway. Then the error is the server's, as an *Error.
type checkedBody struct {
	io.Closer
	in  *bufio.Reader
	err error
}

func check(body io.ReadCloser) io.ReadCloser {
	return &checkedBody{Closer: body, in: bufio.NewReaderSize(body, runs.MaxFailure)}
}

func (b *checkedBody) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	if b.in.Buffered() == 0 && b.err == nil {
		_, b.err = b.in.Peek(1)
	}
	ready, _ := b.in.Peek(min(len(p), b.in.Buffered()))
	switch i := bytes.IndexByte(ready, runs.FailureMark[0]); {
	case len(ready) == 0:
		return 0, b.err
	case i > 0:
		p = p[:i]
	case i == 0 && b.failed():
		return 0, b.err
	case i == 0:
		p = p[:1]
	}
	return b.in.Read(p)
}

// failed reports whether what comes next is a failure. A blob may hold the same bytes, but then its connection doesn't break.
func (b *checkedBody) failed() bool {
	if string(b.peek(len(runs.FailureMark))) != runs.FailureMark {
		return false
	}
	rest, problem := b.peek(runs.MaxFailure), new(Error)
	if b.err == nil || b.err == io.EOF || json.Unmarshal(rest[len(runs.FailureMark):], problem) != nil { //nolint:errorlint // only EOF itself is a clean end
		return false
	}
	_, _ = b.in.Discard(len(rest))
	b.err = problem
	return true
}

// peek keeps the error that ends the body, which a bufio.Reader gives only once.
func (b *checkedBody) peek(n int) []byte {
	if b.err != nil {
		n = min(n, b.in.Buffered())
	}
	data, err := b.in.Peek(n)
	if b.err == nil {
		b.err = err
	}
	return data
}
