package chat

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
)

// Job is the input of the caller's step.
type Job struct {
	// Direct is the model's own URL.
	Direct string
	// Calls of each kind are timed each way, after WarmUp that aren't. Their conversations have about Bytes.
	Calls, WarmUp, Bytes int
	// Long, if set, is the only call, and goes through the gateway.
	Long *Long
}

// Times are those of calls that aren't streamed, and those to the first token of calls that are.
type Times struct{ Whole, First []time.Duration }

// Report is the output of the caller's step.
type Report struct {
	Direct, Gateway Times
	Long            Stream
}

// Stream is what the caller saw of a long one.
type Stream struct {
	Bytes int
	// Sum is their CRC-32.
	Sum  uint32
	Took time.Duration
	// Done says that it had its closing event, and Broken that its connection was cut.
	Done, Broken bool
	// Error is the message of its error event.
	Error string
}

// RunCaller is the program of a command role: it reads a task and writes a Report. It fails at a wrong reply.
func RunCaller(in io.Reader, out io.Writer) error {
	var task struct{ Input Job }
	err := json.NewDecoder(in).Decode(&task)
	if err != nil {
		return err
	}
	gateway := newClient(os.Getenv("OPENAI_BASE_URL"), os.Getenv("OPENAI_API_KEY"))
	var report Report
	if job := task.Input; job.Long != nil {
		report.Long, err = gateway.readLong(job.Long)
	} else {
		report.Direct, report.Gateway, err = timeCalls(job, newClient(job.Direct, "none"), gateway)
	}
	if err != nil {
		return err
	}
	return json.NewEncoder(out).Encode(report)
}

// timeCalls sends each request both ways in turn, so that a slow spell of the machine falls on both.
func timeCalls(job Job, direct, gateway client) (_, _ Times, err error) {
	var times [2]Times
	earlier := conversation(job.Bytes)
	for i := range job.WarmUp + job.Calls {
		req := request{Model: ModelName, Messages: append(earlier, message{"user", fmt.Sprint("question ", i)})}
		for way, c := range []client{direct, gateway} {
			whole, err := c.timeWhole(req)
			if err != nil {
				return Times{}, Times{}, err
			}
			first, err := c.timeFirst(req)
			if err != nil {
				return Times{}, Times{}, err
			}
			if t := &times[way]; i >= job.WarmUp {
				t.Whole, t.First = append(t.Whole, whole), append(t.First, first)
			}
		}
	}
	return times[0], times[1], nil
}

// conversation has messages of up to 1,000 bytes, with the quotes and newlines that JSON must escape.
func conversation(size int) (messages []message) {
	text := strings.Repeat("The \"triage\" step read the ticket, and said that it belongs with billing.\n", 14)
	for ; size > 0; size -= 1000 {
		messages = append(messages, message{[]string{"user", "assistant"}[len(messages)%2], text[:min(size, 1000)]})
	}
	return messages
}

type client struct {
	url, key string
	http     *http.Client
}

// newClient keeps its connection, as the SDKs do, and ignores any proxy.
func newClient(url, key string) client {
	return client{url + "/chat/completions", key, &http.Client{Transport: &http.Transport{}}}
}

// post returns a body that the caller must close, and when the request went, which is after it was encoded.
func (c client) post(r request) (io.ReadCloser, time.Time, error) {
	req, err := http.NewRequest(http.MethodPost, c.url, bytes.NewReader(jsonv.Must(r)))
	if err != nil {
		return nil, time.Time{}, err
	}
	req.Header.Set("Authorization", "Bearer "+c.key)
	req.Header.Set("Content-Type", "application/json")
	start := time.Now()
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, start, err
	}
	if resp.StatusCode != http.StatusOK {
		defer resp.Body.Close()
		answer, _ := io.ReadAll(resp.Body)
		return nil, start, fmt.Errorf("%s: %s: %.400s", c.url, resp.Status, answer)
	}
	return resp.Body, start, nil
}

// reply is a whole one, or an event.
type reply struct {
	Choices []struct{ Message, Delta message }
	Error   struct{ Message string }
}

func textOf(data []byte) (string, error) {
	var r reply
	if err := json.Unmarshal(data, &r); err != nil || len(r.Choices) == 0 {
		return "", err
	}
	return r.Choices[0].Message.Content + r.Choices[0].Delta.Content, nil
}

func (c client) check(req request, text string) error {
	if want := req.firstToken() + strings.Repeat(word, replyWords); text != want {
		return fmt.Errorf("%s replied with %d bytes, %.60q, want %d, %.60q", c.url, len(text), text, len(want), want)
	}
	return nil
}

func (c client) timeWhole(req request) (time.Duration, error) {
	body, start, err := c.post(req)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	took := time.Since(start)
	if err != nil {
		return 0, err
	}
	text, err := textOf(data)
	if err != nil {
		return 0, err
	}
	return took, c.check(req, text)
}

// timeFirst reads the stream to its end, so that the next call has the machine to itself.
func (c client) timeFirst(req request) (took time.Duration, err error) {
	req.Stream = true
	body, start, err := c.post(req)
	if err != nil {
		return 0, err
	}
	defer body.Close()
	var text strings.Builder
	ended, err := readEvents(body, func(data []byte) error {
		piece, err := textOf(data)
		if took == 0 && piece != "" {
			took = time.Since(start)
		}
		text.WriteString(piece)
		return err
	})
	if err != nil {
		return 0, err
	}
	if !ended {
		return 0, fmt.Errorf("%s ended a stream without %s", c.url, done)
	}
	return took, c.check(req, text.String())
}

// readLong asks for the usage, so that the gateway has no event to leave out.
func (c client) readLong(long *Long) (s Stream, err error) {
	body, start, err := c.post(request{
		Model: ModelName, Messages: conversation(100), Stream: true, StreamOptions: map[string]bool{"include_usage": true}, Long: long,
	})
	if err != nil {
		return s, err
	}
	defer body.Close()
	var last []byte
	s.Done, err = readEvents(io.TeeReader(body, &s), func(data []byte) error {
		last = append(last[:0], data...)
		return nil
	})
	s.Took, s.Broken = time.Since(start), errors.Is(err, io.ErrUnexpectedEOF)
	if err != nil && !s.Broken {
		return s, err
	}
	var r reply
	err = json.Unmarshal(last, &r)
	s.Error = r.Error.Message
	return s, err
}

// Write adds to Bytes and Sum.
func (s *Stream) Write(p []byte) (int, error) {
	s.Bytes, s.Sum = s.Bytes+len(p), crc32.Update(s.Sum, crc32.IEEETable, p)
	return len(p), nil
}

// readEvents gives f the data of each event but the closing one, and reports whether that came.
func readEvents(body io.Reader, f func(data []byte) error) (ended bool, err error) {
	lines := bufio.NewScanner(body)
	for lines.Scan() {
		switch data, ok := bytes.CutPrefix(lines.Bytes(), []byte("data: ")); {
		case !ok:
		case string(data) == done:
			ended = true
		default:
			if err := f(data); err != nil {
				return false, err
			}
		}
	}
	return ended, lines.Err()
}
