// Package gateway serves a role's models on loopback, to programs that call them with the makers' own
// SDKs. Their calls are paid for as an agent's are, by an [agent.Meter]. Each reply is
// checkpointed, so a program that starts again is given the same replies for nothing.
package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/modelwire"
	"example.com/rostrum/internal/base/jsonv"
)

// Model is one that the gateway serves. Its Endpoint's Model is from openai.New, or from package anthropic or one below it.
type Model struct {
	agent.Endpoint
	// Anthropic says that it has that API, and not OpenAI's.
	Anthropic bool
	// MaxTokens, unless zero, limits each reply, whatever a program asks for.
	MaxTokens int
	// Window is the most input that it takes, or zero if that is not known.
	Window int
}

// passer is a model that takes a program's own request.
type passer interface {
	Pass(context.Context, *modelwire.Passing) (agent.Reply, error)
}

// Gateway serves one role's attempts. A nil one serves no model.
type Gateway struct {
	models  []Model
	secrets []string
	address string

	mu       sync.Mutex
	attempts map[string]*Attempt // by key
}

// New returns the gateway that will listen at address. The secrets are masked in what the models read, as the executor's own are.
func New(address net.Addr, models []Model, secrets []string) (*Gateway, error) {
	for _, m := range models {
		if _, ok := m.Model.(passer); !ok {
			return nil, fmt.Errorf("the gateway can't serve model %s, which is a %T", m.Name, m.Model)
		}
	}
	return &Gateway{models: models, secrets: secrets, address: address.String(), attempts: map[string]*Attempt{}}, nil
}

// connectionKey has the number of a request's connection.
type connectionKey struct{}

// Serve serves on l until stop.
func (g *Gateway) Serve(l net.Listener) (stop func()) {
	server := &http.Server{Handler: http.HandlerFunc(g.serve), ReadHeaderTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	accepted := 0
	server.ConnContext = func(ctx context.Context, _ net.Conn) context.Context {
		accepted++
		return context.WithValue(ctx, connectionKey{}, accepted)
	}
	go func() { _ = server.Serve(l) }() // it ends only by Close
	return func() { _ = server.Close() }
}

func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	a := g.attemptOf(r)
	if a == nil {
		errEnded.write(w)
		return
	}
	// Clients differ on who adds /v1.
	path := strings.TrimPrefix(strings.Trim(r.URL.Path, "/"), "v1/")
	name, isModel := strings.CutPrefix(path, "models/")
	var err *refusal
	switch api, metered := apis[path]; {
	case r.Method == http.MethodPost && metered:
		err = a.serve(w, r, path, api)
	case r.Method == http.MethodGet && path == "models":
		g.list(w)
	case r.Method == http.MethodGet && isModel:
		var m Model
		if m, err = g.find(name, func(Model) bool { return true }); err == nil {
			writeJSON(w, http.StatusOK, jsonv.Must(describe(m)))
		}
	default:
		err = refuse(http.StatusNotFound, "%.20s %.200s can't be metered, so the gateway doesn't serve it. It has Chat Completions, "+
			"Responses, embeddings, Messages and its count of tokens, and the list of models", r.Method, r.URL.Path)
	}
	if err != nil {
		a.logf("[the gateway answered %d: %s]", err.status, err.message)
		err.write(w)
	}
}

func (g *Gateway) attemptOf(r *http.Request) *Attempt {
	_, bearer, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	g.mu.Lock()
	defer g.mu.Unlock()
	if a := g.attempts[strings.TrimSpace(bearer)]; a != nil {
		return a
	}
	return g.attempts[r.Header.Get("X-Api-Key")]
}

// find prefers a definition's own name, which tells two of one model apart.
func (g *Gateway) find(name string, suits func(Model) bool) (Model, *refusal) {
	i := slices.IndexFunc(g.models, func(m Model) bool { return suits(m) && m.Name == name })
	if i < 0 {
		i = slices.IndexFunc(g.models, func(m Model) bool { return suits(m) && m.ModelID == name })
	}
	if i >= 0 {
		return g.models[i], nil
	}
	var names []string
	for _, m := range g.models {
		names = append(names, m.ModelID)
		if m.Name != m.ModelID {
			names[len(names)-1] += " (or " + m.Name + ")"
		}
		if !suits(m) {
			names[len(names)-1] += " on the other maker's API"
		}
	}
	err := refuse(http.StatusNotFound, "the model %.100q is not among this role's models: it has %s", name, strings.Join(names, ", "))
	err.field, err.code = "model", "model_not_found"
	return Model{}, err
}

// describe and list answer in a form that both makers' SDKs read.
func describe(m Model) map[string]any {
	return map[string]any{
		"id": m.ModelID, "object": "model", "created": 0, "owned_by": m.Provider,
		"type": "model", "display_name": m.Name, "created_at": time.Unix(0, 0).UTC(),
	}
}

func (g *Gateway) list(w http.ResponseWriter) {
	var data []any
	for _, m := range g.models {
		data = append(data, describe(m))
	}
	writeJSON(w, http.StatusOK, jsonv.Must(map[string]any{
		"object": "list", "data": data, "has_more": false, "first_id": g.models[0].ModelID, "last_id": g.models[len(g.models)-1].ModelID,
	}))
}

func writeJSON(w http.ResponseWriter, status int, body json.RawMessage) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(body) // a program that has left needs no answer
}

func readBody(w http.ResponseWriter, r *http.Request) ([]byte, *refusal) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, jsonv.MaxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the request is %v", jsonv.ErrTooLarge)
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "the request can't be read: %v", err)
	}
	return body, nil
}
