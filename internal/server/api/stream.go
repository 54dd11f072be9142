package api

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/runs"
)

// body is a response that is sent as it is made.
type body struct {
	*bufio.Writer
	w    http.ResponseWriter
	sent bool
}

// stream answers with what write writes. Until a buffer's worth has gone, its error is an ordinary
// one. After that the body ends with runs.FailureMark and the problem, and the connection is
// broken, so that not even a client which knows nothing of the mark takes the body for whole.
func (r request) stream(contentType string, write func(*body) error) error {
	r.w.Header().Set("Content-Type", contentType)
	b := &body{w: r.w}
	b.Writer = bufio.NewWriterSize((*sender)(b), 32<<10)
	err := write(b)
	if err != nil && !b.sent {
		return err
	}
	if err == nil {
		_ = b.Flush() // the client has gone
		return nil
	}
	p := *problemOf(err)
	p.Detail = document.Shorten(p.Detail, runs.MaxFailure/8)
	_, _ = b.WriteString(runs.FailureMark)
	_, _ = b.Write(jsonv.Must(runs.Problem{Status: p.Status, Title: p.Title, Detail: p.Detail}))
	_ = b.send()
	panic(http.ErrAbortHandler)
}

type sender body

func (s *sender) Write(p []byte) (int, error) {
	s.sent = true
	return s.w.Write(p)
}

// send passes on all that has been written, the headers included.
func (b *body) send() error {
	b.sent = true
	if err := b.Flush(); err != nil {
		return err
	}
	return http.NewResponseController(b.w).Flush()
}

// streamJSON is stream for one JSON value.
func (r request) streamJSON(write func(*body) error) error {
	return r.stream("application/json", func(b *body) error {
		if err := write(b); err != nil {
			return err
		}
		return b.WriteByte('\n')
	})
}

func (r request) streamList(fill func(*list) error) error {
	return r.streamJSON(func(b *body) error { return b.list(fill) })
}

// list writes a JSON list, whose elements fill gives it.
func (b *body) list(fill func(*list) error) error {
	_ = b.WriteByte('[') // a Writer keeps its error for the next write
	l := &list{body: b}
	l.encoder = json.NewEncoder(withoutNewline{b})
	l.encoder.SetEscapeHTML(false)
	if err := fill(l); err != nil {
		return err
	}
	return b.WriteByte(']')
}

// open writes an object's JSON up to the value of one more key. The caller must write that, and close it.
func (b *body) open(object any, key string) error {
	text, err := jsonv.Marshal(object)
	if err == nil {
		_, _ = b.Write(text[:len(text)-1])
		_, err = b.WriteString(`,"` + key + `":`)
	}
	return err
}

// close ends an object, unless its last value has failed.
func (b *body) close(err error) error {
	if err != nil {
		return err
	}
	return b.WriteByte('}')
}

type list struct {
	*body
	encoder *json.Encoder
	begun   bool
}

// next must precede an element that the caller writes itself.
func (l *list) next() {
	if l.begun {
		_ = l.WriteByte(',')
	}
	l.begun = true
}

func (l *list) add(element any) error {
	l.next()
	return l.encoder.Encode(element)
}

// withoutNewline drops the newline with which an Encoder ends each value.
type withoutNewline struct{ io.Writer }

func (w withoutNewline) Write(p []byte) (int, error) {
	_, err := w.Writer.Write(bytes.TrimSuffix(p, []byte("\n")))
	return len(p), err
}
