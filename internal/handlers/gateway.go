package handlers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/gateway"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/handlers/prices"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/roles"
)

// addressVariables would send a program past the gateway. LangChain prefers the last two to the SDKs' own.
var addressVariables = []string{openAIProvider.urlEnv, anthropicProvider.urlEnv, "OPENAI_API_BASE", "ANTHROPIC_API_URL"}

// withheld names the variables that the role's processes don't inherit.
func (s setup) withheld() []string {
	if len(s.role.Models) == 0 {
		return keyVariables(s.models)
	}
	return slices.Concat(keyVariables(s.models), addressVariables)
}

// gateway serves the role's models to the runner's processes. It is nil if the role lists none.
func (s setup) gateway(runner *process.Runner) (*gateway.Gateway, error) {
	if len(s.role.Models) == 0 {
		return nil, nil
	}
	models, err := s.served()
	if err != nil {
		return nil, err
	}
	listener, err := s.lasting.listen()
	if err != nil {
		return nil, err
	}
	g, err := gateway.New(listener.Addr(), models, secrets(nil, s.models))
	if err != nil {
		return nil, err
	}
	s.lasting.stops = append(s.lasting.stops, g.Serve(listener))
	runner.BypassProxy()
	// OpenAI's Agents SDK would post its traces to OpenAI, with the key, whatever the base URL.
	if _, set := os.LookupEnv("OPENAI_AGENTS_DISABLE_TRACING"); !set {
		runner.Set("OPENAI_AGENTS_DISABLE_TRACING", "1")
	}
	return g, nil
}

// served has the role's models without the settings that are a program's own to choose.
func (s setup) served() ([]gateway.Model, error) {
	models, plain := make([]gateway.Model, len(s.role.Models)), map[string]roles.Model{}
	for i, name := range s.role.Models {
		def, ok := s.models[name]
		if !ok {
			continue
		}
		models[i] = gateway.Model{Anthropic: !strings.HasPrefix(def.API, "openai"), MaxTokens: def.MaxTokens, Window: def.ContextTokens}
		if known, ok := prices.Lookup(makersName(def)); ok && known.Long == nil && def.ContextTokens == 0 {
			models[i].Window = known.Context
		}
		def.API = strings.TrimSuffix(def.API, "-responses") // one client reaches both
		def.MaxTokens, def.Reasoning, def.Temperature, def.Body = 0, "", nil, nil
		plain[name] = def
	}
	built, err := endpoints(s.role.Models, plain)
	for i := range built {
		models[i].Endpoint = built[i]
	}
	return models, err
}

// checkServed is checkModels for those that the role lists, if it does.
func checkServed(s setup, known error) (notes []string, err error) {
	if len(s.role.Models) == 0 {
		return nil, nil
	}
	models, _ := s.served() // its faults are known
	var built []agent.Endpoint
	for _, m := range models {
		built = append(built, m.Endpoint)
		if def := s.models[m.Name]; def.Reasoning != "" || def.Temperature != nil || def.Body != nil {
			notes = append(notes, fmt.Sprintf("model %s has reasoning, temperature or body, which only agents send: a program sets its own", m.Name))
		}
	}
	more, err := checkModels(built, s.role.Models, s.models, known)
	return append(notes, more...), err
}

// advised adds advice to an SDK's complaint that it has no key, which puzzles whoever has given the executor one.
func advised(handle handler, advice string) handler {
	return func(ctx context.Context, t *process.Task) (json.RawMessage, error) {
		output, err := handle(ctx, t)
		if err != nil && !taskstate.Suspends(err) && lacksKey.MatchString(err.Error()) {
			err = fmt.Errorf("%w (a program is never given the executor's key: %s)", err, advice)
		}
		return output, err
	}
}

var lacksKey = regexp.MustCompile("(?i)(OPENAI|ANTHROPIC)_API_KEY.? environment variable|could not resolve authentication method")

// metered returns the handler that build does, with the role's models in the environment of each process.
func (s setup) metered(runner *process.Runner, build func() (handler, error)) (handler, error) {
	g, unserved := s.gateway(runner) // first, for the sandbox to know of it
	handle, err := build()
	if err = errors.Join(unserved, err); err != nil || g == nil {
		return advised(handle, "list the model under the role's `models`"), err
	}
	return func(ctx context.Context, t *process.Task) (json.RawMessage, error) {
		if err := g.CheckRoom(ctx, t); err != nil {
			return nil, err
		}
		models := g.Open(ctx, t, nil)
		t.Env = withAccess(t.Env, models.Access())
		running, stop := context.WithCancel(ctx)
		defer stop()
		go func() {
			select {
			case <-models.Stopped():
				stop()
			case <-running.Done():
			}
		}()
		output, err := handle(running, t)
		return output, models.Close(err)
	}, nil
}

func withAccess(own map[string]string, access gateway.Access) map[string]string {
	env := map[string]string{}
	maps.Copy(env, own)
	for p, client := range map[provider]*gateway.Client{openAIProvider: access.OpenAI, anthropicProvider: access.Anthropic} {
		if client != nil {
			env[p.urlEnv], env[p.keyEnv] = client.BaseURL, client.Key
		}
	}
	return env
}
