// Package chat has both ends of a call of Chat Completions: a scripted model, and a program that times its calls.
// Package modeltest isn't used because it needs a test, keeps every request and builds each stream whole.
package chat

import (
	"bufio"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/internal/base/jsonv"
)

// ModelName is the one model that is served.
const ModelName = "scripted"

const (
	// replyWords is the length of an ordinary reply, after its first token.
	replyWords = 100
	word       = " word"
	// firstPause follows a stream's first token. Without it, the work on the rest would be timed as part of the first.
	firstPause = 2 * time.Millisecond
	done       = "[DONE]"
)

type message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

type request struct {
	Model         string          `json:"model"`
	Messages      []message       `json:"messages"`
	Stream        bool            `json:"stream,omitempty"`
	StreamOptions map[string]bool `json:"stream_options,omitempty"`
	// The caller sets no limit, so one that arrives is the gateway's.
	MaxTokens           int `json:"max_tokens,omitempty"`
	MaxCompletionTokens int `json:"max_completion_tokens,omitempty"`
	// Long is no field of the API's, and the gateway passes those on.
	Long *Long `json:"long,omitempty"`
}

// Long asks for a stream of at least Bytes, with Text random characters in each event.
type Long struct{ Bytes, Text int }

func (r request) size() (n int) {
	for _, m := range r.Messages {
		n += len(m.Content)
	}
	return n
}

// firstToken depends on the request, so that the caller can tell that it arrived whole and that the reply is its own.
func (r request) firstToken() string {
	return fmt.Sprintf("%d/%s", r.size(), r.Messages[len(r.Messages)-1].Content)
}

// Bill is what the model has served to callers that had its key.
type Bill struct {
	// Limited counts the Calls that had a limit on their reply.
	Calls, Limited int
	Tokens         int64
	// Sum is the CRC-32 of the last long stream that was sent to its end.
	Sum uint32
}

// Model is a server on loopback, which takes no time to think.
type Model struct {
	// URL ends in /v1. Key is for the gateway alone: calls without it are served, and left off the bill.
	URL, Key string

	server *httptest.Server
	mu     sync.Mutex
	bill   Bill
}

// Start serves until Close.
func Start() *Model {
	m := &Model{Key: rand.Text()}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /v1/chat/completions", m.serve)
	m.server = httptest.NewServer(mux)
	m.URL = m.server.URL + "/v1"
	return m
}

// Close also ends the calls that are under way.
func (m *Model) Close() {
	m.server.CloseClientConnections()
	m.server.Close()
}

// TakeBill returns the bill, and starts a new one.
func (m *Model) TakeBill() (b Bill) {
	m.mu.Lock()
	defer m.mu.Unlock()
	b, m.bill = m.bill, Bill{}
	return b
}

func (m *Model) serve(w http.ResponseWriter, r *http.Request) {
	var req request
	if err := json.NewDecoder(r.Body).Decode(&req); err != nil || len(req.Messages) == 0 {
		http.Error(w, fmt.Sprint("the request has no messages, or can't be read: ", err), http.StatusBadRequest)
		return
	}
	input, output := req.size()/4+1, replyWords+1
	if r.Header.Get("Authorization") == "Bearer "+m.Key {
		m.charge(req, input+output)
	}
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d}`, input, output, input+output)
	if !req.Stream {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{%s,"choices":[{"index":0,"message":{"role":"assistant","content":%s},"finish_reason":"stop"}],%s}`,
			head("chat.completion"), jsonv.Must(req.firstToken()+strings.Repeat(word, replyWords)), usage)
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	if req.Long != nil {
		m.sendLong(w, *req.Long, usage)
		return
	}
	_, _ = io.WriteString(w, textEvent(req.firstToken())) // a caller that has left needs no answer
	_ = http.NewResponseController(w).Flush()
	time.Sleep(firstPause)
	_, _ = io.WriteString(w, strings.Repeat(textEvent(word), replyWords)+lastEvents(usage))
}

func (m *Model) charge(req request, tokens int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.bill.Calls++
	m.bill.Tokens += int64(tokens)
	if req.MaxTokens+req.MaxCompletionTokens > 0 {
		m.bill.Limited++
	}
}

// sendLong sends random text, because the gateway compresses what it records.
func (m *Model) sendLong(w io.Writer, long Long, usage string) {
	out, sum, random := bufio.NewWriterSize(w, 32<<10), crc32.NewIEEE(), make([]byte, long.Text)
	both := io.MultiWriter(out, sum)
	for sent := 0; sent < long.Bytes; {
		_, _ = rand.Read(random) // it never fails
		n, err := io.WriteString(both, textEvent(base64.StdEncoding.EncodeToString(random)[:long.Text]))
		if err != nil {
			return
		}
		sent += n
	}
	// The sum is on the bill before the caller can have seen the end.
	last := lastEvents(usage)
	m.mu.Lock()
	m.bill.Sum = crc32.Update(sum.Sum32(), crc32.IEEETable, []byte(last))
	m.mu.Unlock()
	_, _ = out.WriteString(last)
	_ = out.Flush()
}

func head(kind string) string {
	return `"id":"chatcmpl-0123456789abcdefghijklmnopqrs","object":"` + kind + `","created":1700000000,"model":"` + ModelName + `"`
}

func event(fields string) string {
	return "data: {" + head("chat.completion.chunk") + "," + fields + "}\n\n"
}

func textEvent(text string) string {
	return event(`"choices":[{"index":0,"delta":{"content":` + string(jsonv.Must(text)) + `},"finish_reason":null}]`)
}

func lastEvents(usage string) string {
	return event(`"choices":[{"index":0,"delta":{},"finish_reason":"stop"}]`) + event(`"choices":[],`+usage) + "data: " + done + "\n\n"
}
