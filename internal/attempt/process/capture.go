package process

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"unicode/utf8"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/base/schema"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/reviews"
)

const (
	tailBytes   = 8 << 10 // of a finding, and of a failed attempt's output in its log
	reasonBytes = 500     // of the line that a failure quotes
	blockBytes  = 1 << 20
)

// capture sorts what a process prints into its output and its log, and says
// what that amounts to once the process has ended.
type capture struct {
	task *Task
	rec  recorder
	stop func()
	// isRunReview is for a run review, whose standard output is more of its log.
	isRunReview bool

	// The output is kept in blocks, because growing one slice to the limit would
	// take several times the limit.
	blocks     [][]byte
	size       int
	overflowed bool

	mu sync.Mutex
	// Each stream is masked by itself, before it is mixed with the other or cut.
	maskedOut, maskedErr redact.Stream
	tail                 []byte
}

// newCapture returns a capture that calls stop if the output passes its limit.
func newCapture(t *Task, rec recorder, stop func()) *capture {
	masked := redact.Stream{Mask: taskstate.Of(t).Mask()}
	return &capture{task: t, rec: rec, stop: stop, isRunReview: t.Review != nil && t.Script != "", maskedOut: masked, maskedErr: masked}
}

func (c *capture) stdout(p []byte) {
	if c.isRunReview {
		c.log(c.maskedOut.Next(p))
		return
	}
	c.rec.Progress()
	if c.overflowed {
		return
	}
	// A final newline is no part of the output.
	c.size += len(p)
	if c.size > jsonv.MaxBytes+1 || c.size > jsonv.MaxBytes && p[len(p)-1] != '\n' {
		c.overflowed, c.blocks = true, nil
		c.stop()
		return
	}
	if last := len(c.blocks) - 1; last >= 0 && len(c.blocks[last])+len(p) <= blockBytes {
		c.blocks[last] = append(c.blocks[last], p...)
	} else {
		c.blocks = append(c.blocks, append(make([]byte, 0, min(c.size, blockBytes)), p...))
	}
}

func (c *capture) stderr(p []byte) { c.log(c.maskedErr.Next(p)) }

// note adds a line of the executor's to the log, and so to a review's finding.
func (c *capture) note(text string) { c.log([]byte("[" + text + "]\n")) }

// finish logs what was held back, once the process has ended.
func (c *capture) finish() { c.log(append(c.maskedOut.Rest(), c.maskedErr.Rest()...)) }

func (c *capture) log(p []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	_, _ = c.rec.Log().Write(p)
	c.tail = append(c.tail, p...)
	if len(c.tail) > 4*tailBytes {
		c.tail = append(c.tail[:0], c.tail[len(c.tail)-2*tailBytes:]...)
	}
}

// outcome is the attempt's result when the result file gave none.
func (c *capture) outcome(state *os.ProcessState) (json.RawMessage, error) {
	if c.isRunReview && state.Exited() {
		return jsonv.Marshal(c.verdict(state))
	}
	text := bytes.Join(c.blocks, nil)
	c.blocks = nil
	output, err := c.output(state, text)
	if err != nil && len(text) > 0 {
		// It would otherwise be lost, and many tools explain their failures there.
		_, _ = fmt.Fprintf(c.rec.Log(), "[standard output]\n%s\n", lastBytes([]byte(c.maskedOut.Mask.Hide(string(text))), tailBytes))
	}
	return output, err
}

func (c *capture) output(state *os.ProcessState, text []byte) (json.RawMessage, error) {
	if !state.Success() {
		return nil, c.failure(state)
	}
	shape := c.task.Schema
	if c.task.Review != nil {
		shape = json.RawMessage(reviews.VerdictSchema)
	}
	if !utf8.Valid(text) {
		// Text and findings are for reading. In JSON, a changed letter would be a wrong value.
		if c.task.Review == nil && !schema.IsText(shape) {
			return nil, errors.New("standard output is not UTF-8, as JSON must be: encode binary data, with base64 for example")
		}
		c.note("standard output has bytes that are not UTF-8: each became U+FFFD")
		text = bytes.Map(func(r rune) rune { return r }, text)
	}
	output, err := schema.FromText(shape, text)
	if err != nil {
		return nil, permanentIfTooLarge(fmt.Errorf("standard output: %w", err))
	}
	return output, nil
}

func (c *capture) verdict(state *os.ProcessState) reviews.Verdict {
	if state.Success() {
		return reviews.Verdict{Approved: true}
	}
	text := cmp.Or(lastBytes(c.tail, tailBytes), state.String())
	return reviews.Verdict{Findings: []reviews.Finding{{Text: text}}}
}

// failure says how the process ended, and quotes the last line of its log.
func (c *capture) failure(state *os.ProcessState) error {
	log := bytes.TrimSpace(c.tail)
	line := lastBytes(log[bytes.LastIndexAny(log, "\r\n")+1:], reasonBytes)
	if line == "" {
		return errors.New(state.String())
	}
	return fmt.Errorf("%s: %s", state, line)
}

// lastBytes returns about the last n bytes of text, as valid UTF-8.
func lastBytes(text []byte, n int) string {
	text = bytes.TrimSpace(text)
	if len(text) <= n {
		return strings.ToValidUTF8(string(text), "\uFFFD")
	}
	text = text[len(text)-n:]
	for i := 1; i < utf8.UTFMax && !utf8.RuneStart(text[0]); i++ {
		text = text[1:]
	}
	return "…" + strings.ToValidUTF8(string(text), "\uFFFD")
}
