package cli

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
)

// Spool keeps what a command has fetched until it is printed: in memory, or past a
// megabyte in a temporary file that has no name. The zero value is empty. It must be closed.
type Spool struct {
	memory []byte
	file   *os.File
	size   int64
}

const spoolMemory = 1 << 20

func (s *Spool) Write(p []byte) (int, error) {
	if s.file == nil && len(s.memory)+len(p) <= spoolMemory {
		s.memory = append(s.memory, p...)
		return len(p), nil
	}
	var err error
	if s.file == nil {
		if s.file, err = os.CreateTemp("", "rostrum-"); err == nil {
			err = os.Remove(s.file.Name())
		}
	}
	n := 0
	if err == nil {
		n, err = s.file.Write(p)
	}
	if s.size += int64(n); err != nil {
		return n, fmt.Errorf("a result this large needs a temporary file: %w; set TMPDIR to a folder that has room", err)
	}
	return n, nil
}

// Fill replaces the content by what write writes.
func (s *Spool) Fill(write func(io.Writer) error) error {
	s.Close()
	out := bufio.NewWriterSize(s, 64<<10)
	if err := write(out); err != nil {
		return err
	}
	return out.Flush()
}

// Reader reads the content from its start.
func (s *Spool) Reader() io.Reader {
	if s.file == nil {
		return bytes.NewReader(s.memory)
	}
	return io.MultiReader(bytes.NewReader(s.memory), io.NewSectionReader(s.file, 0, s.size))
}

// Close drops the content.
func (s *Spool) Close() {
	if s.file != nil {
		_ = s.file.Close() // nothing in it is needed
	}
	*s = Spool{}
}
