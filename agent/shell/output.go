package shell

import (
	"bytes"
	"fmt"
	"strings"
)

const (
	keptBytes      = 256 << 10 // of each end of a command's output
	maxOutputBytes = 256 << 20 // after which a command is stopped
	// slackBytes is how far a cut may move to fall between lines, where it can't
	// split a secret into parts that would escape masking.
	slackBytes = 8 << 10
)

// output keeps the head and the tail of what a command prints.
type output struct {
	head, tail []byte
	size       int64
}

func (o *output) add(p []byte) {
	o.size += int64(len(p))
	n := min(len(p), keptBytes-len(o.head))
	o.head, o.tail = append(o.head, p[:n]...), append(o.tail, p[n:]...)
	if len(o.tail) > 2*keptBytes {
		o.tail = append(o.tail[:0], o.tail[len(o.tail)-keptBytes:]...)
	}
}

// String is valid UTF-8, with no NUL.
func (o *output) String() string {
	head, tail, gap := o.head, o.tail, ""
	if o.size > 2*keptBytes {
		tail = tail[len(tail)-keptBytes:]
		if i := bytes.LastIndexByte(head, '\n'); i >= keptBytes-slackBytes {
			head = head[:i]
		}
		tail = tail[bytes.IndexByte(tail[:slackBytes], '\n')+1:]
		gap = fmt.Sprintf("\n[%d bytes were dropped here: to see them, send the output to a file]\n", o.size-int64(len(head)+len(tail)))
	}
	return strings.ReplaceAll(strings.ToValidUTF8(string(head)+gap+string(tail), "\uFFFD"), "\x00", "\uFFFD")
}
