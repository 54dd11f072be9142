package ledger

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"iter"
)

// Batches yields a ledger's lines in order, some at a time and without their newlines.
// If they can't all be read, the last thing it yields is an error. The lines must not be changed.
type Batches = iter.Seq2[[][]byte, error]

// EachLine calls visit with each line, until reading or visit fails.
func EachLine(batches Batches, visit func(line []byte) error) error {
	for lines, err := range batches {
		if err != nil {
			return err
		}
		for _, line := range lines {
			if err := visit(line); err != nil {
				return err
			}
		}
	}
	return nil
}

// First yields the first n lines, and reads no further.
func First(n uint64, batches Batches) Batches {
	return func(yield func([][]byte, error) bool) {
		left := n
		if left == 0 {
			return
		}
		for lines, err := range batches {
			lines = lines[:min(left, uint64(len(lines)))]
			if left -= uint64(len(lines)); !yield(lines, err) || left == 0 {
				return
			}
		}
	}
}

// Collect returns all the lines at once, in memory that grows with them.
func Collect(batches Batches) (all [][]byte, err error) {
	for lines, err := range batches {
		if err != nil {
			return nil, err
		}
		all = append(all, lines...)
	}
	return all, nil
}

// ReadLines yields the lines of an export. The last may lack its newline, unless reading
// failed there. A line of more than limit bytes is bufio.ErrTooLong.
func ReadLines(export io.Reader, limit int) Batches {
	return func(yield func([][]byte, error) bool) {
		var line []byte
		for in := bufio.NewReader(export); ; {
			part, err := in.ReadSlice('\n')
			line = append(line, part...)
			switch {
			case len(line) > limit:
				yield(nil, bufio.ErrTooLong)
				return
			case errors.Is(err, bufio.ErrBufferFull):
				continue
			case err != nil && err != io.EOF: // an error that wraps it is a failure
				yield(nil, err)
				return
			}
			if len(line) == 0 || !yield([][]byte{bytes.TrimSuffix(line, []byte("\n"))}, nil) || err != nil {
				return
			}
			line = nil
		}
	}
}
