// Package modeltest is a scripted model server on loopback, for tests of
// anything that calls a model. It speaks Chat Completions, Responses and Messages.
package modeltest

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
)

// What Say reports as its usage, and the key that Env sets.
const (
	InputTokens  = 900
	OutputTokens = 100
	Key          = "not-a-real-key"
)

// API is a wire format, named by its path.
type API string

// The APIs that a server speaks.
const (
	Chat      API = "chat/completions"
	Responses API = "responses"
	Messages  API = "messages"
)

// Server answers each call as its script says.
type Server struct {
	// URL is the base URL, ending in /v1.
	URL string

	mu       sync.Mutex
	requests []Request
	store    store
}

// Script chooses the reply to a request. It may block, and is called
// concurrently.
type Script func(Request) Reply

// Replies is a script that gives replies in order, and then repeats the last.
func Replies(replies ...Reply) Script {
	return func(r Request) Reply { return replies[min(r.Number, len(replies))-1] }
}

// Turns is a script that chooses by how many messages the model has in the
// conversation, so a repeated request gets the same reply. It repeats the last.
func Turns(replies ...Reply) Script {
	return func(r Request) Reply {
		turn := 0
		for _, m := range r.Messages {
			if m.Role == "assistant" {
				turn++
			}
		}
		return replies[min(turn, len(replies)-1)]
	}
}

// Start serves script until the test ends.
func Start(t testing.TB, script Script) *Server {
	t.Helper()
	s := &Server{}
	mux := http.NewServeMux()
	for _, api := range []API{Chat, Responses, Messages} {
		mux.HandleFunc("POST /v1/"+string(api), func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			req, err := parse(api, r.Header, body, &s.store)
			if err != nil {
				t.Errorf("the model got a malformed request: %v", err)
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			s.mu.Lock()
			req.Number, req.Query = len(s.requests)+1, r.URL.RawQuery
			s.requests = append(s.requests, req)
			s.mu.Unlock()
			reply := script(req)
			if reply.turn != nil {
				turn := *reply.turn // a script may give one reply to many requests
				turn.request, reply.turn = req, &turn
				s.store.keep(turn)
			}
			reply.send(req, w, r)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL + "/v1"
	return s
}

// Env returns the variables that point the built-in agent role at the server.
func (s *Server) Env() map[string]string {
	return map[string]string{"ROSTRUM_MODEL": "openai/m", "OPENAI_BASE_URL": s.URL, "OPENAI_API_KEY": Key}
}

// Requests returns the requests so far, oldest first.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}
