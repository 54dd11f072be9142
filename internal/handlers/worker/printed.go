package worker

import (
	"bytes"
	"strings"
	"sync"

	"example.com/rostrum/internal/base/redact"
)

const (
	longestLine = 2 << 10
	quotedLines = 30
)

// printed is what a process prints that belongs to no task: while it starts, as it dies, or from a child or a C library.
type printed struct {
	mask redact.Mask
	show func(line string)

	mu   sync.Mutex
	last []string
}

func (p *printed) add(raw []byte) {
	line := strings.ToValidUTF8(strings.TrimRight(string(raw), "\r\n"), "\uFFFD")
	if line == "" {
		return
	}
	p.show(line)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = append(p.last[max(0, len(p.last)-quotedLines+1):], line)
}

// quote is the last lines, to end a sentence with.
func (p *printed) quote() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.last) == 0 {
		return ""
	}
	return ". It printed:\n" + strings.Join(p.last, "\n")
}

// stream is one of the two, which is masked by itself, before it is cut into lines.
type stream struct {
	to     *printed
	masked redact.Stream
	line   []byte
}

func (p *printed) stream() *stream { return &stream{to: p, masked: redact.Stream{Mask: p.mask}} }

func (s *stream) write(p []byte) {
	for piece := range bytes.Lines(s.masked.Next(p)) {
		s.line = append(s.line, piece[:min(len(piece), longestLine-len(s.line))]...)
		if piece[len(piece)-1] == '\n' {
			s.to.add(s.line)
			s.line = s.line[:0]
		}
	}
}

func (s *stream) finish() { s.to.add(append(s.line, s.masked.Rest()...)) }
