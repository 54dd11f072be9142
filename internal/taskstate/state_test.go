package taskstate

import (
	"bytes"
	"fmt"
	"slices"
	"testing"
)

func TestLogKeepsItsHeadAndTail(t *testing.T) {
	const kept = logHead + logTail
	all := make([]byte, 2*kept+5)
	for i := range all {
		all[i] = byte(i % 251) // a prime, so that a shifted slice differs
	}
	for _, size := range []int{0, 10, logHead, logHead + 10, kept, kept + 1, len(all)} {
		var s State
		text := all[:size]
		for chunk := range slices.Chunk(text, 100_003) {
			_, _ = s.Write(chunk)
		}
		want := string(text)
		if size > kept {
			want = fmt.Sprintf("%s\n[%d bytes left out]\n%s", text[:logHead], size-kept, text[size-logTail:])
		}
		if s.Log() != want {
			t.Errorf("the log of %d bytes is wrong", size)
		}
		for _, unsent := range []int{0, min(size, 20), size} {
			got, end := s.LogSince(int64(size-unsent), 100)
			if !bytes.Equal(got, text[size-min(unsent, 100):]) || end != int64(size) {
				t.Errorf("%d of %d bytes unsent: got %d, ending at %d", unsent, size, len(got), end)
			}
		}
	}
}
