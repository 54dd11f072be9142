package codingcli

import (
	"bytes"
	"encoding/json"

	"example.com/rostrum/internal/base/jsonv"
)

// maxEvent leaves room for the escapes of the largest output.
const maxEvent = 2 * jsonv.MaxBytes

// stream sorts what a program prints into JSON objects and other lines, such as
// notices of updates. An object starts a line, and may be indented over several.
type stream struct {
	event func([]byte)
	text  func(string)

	pending []byte // an unfinished object, or else an unfinished line
	line    int    // where the last line of pending starts
	// overflowed says that something was dropped for its size.
	overflowed bool
}

func (s *stream) write(p []byte) {
	for part := range bytes.Lines(p) {
		if s.line == len(s.pending) && part[0] == '{' {
			s.flush() // what went before was no object after all
		}
		if len(s.pending)+len(part) > maxEvent {
			s.pending, s.line, s.overflowed = nil, 0, true
		}
		s.pending = append(s.pending, part...)
		switch {
		case s.complete():
			s.event(s.pending)
			s.pending, s.line = s.pending[:0], 0
		case part[len(part)-1] != '\n':
		case s.pending[0] == '{':
			s.line = len(s.pending)
		default:
			s.flush()
		}
	}
}

// complete doesn't wait for a newline, which a program that hangs may never print.
func (s *stream) complete() bool {
	last := bytes.TrimRight(s.pending[s.line:], " \r\n")
	closes := bytes.HasSuffix(last, []byte("}")) && last[0] != ' ' && last[0] != '\t'
	return closes && s.pending[0] == '{' && json.Valid(s.pending)
}

func (s *stream) flush() {
	if text := bytes.TrimSpace(s.pending); len(text) > 0 {
		s.text(string(text))
	}
	s.pending, s.line = s.pending[:0], 0
}
