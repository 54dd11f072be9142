package handlers

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/anthropic"
	"example.com/rostrum/agent/anthropic/bedrock"
	"example.com/rostrum/agent/anthropic/vertex"
	"example.com/rostrum/agent/openai"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/handlers/prices"
	"example.com/rostrum/roles"
)

// provider is the company behind an API: its name in traces, its own server, and the variables that its tools read.
type provider struct{ name, host, path, keyEnv, urlEnv string }

var (
	openAIProvider    = provider{"openai", "api.openai.com", "/v1", "OPENAI_API_KEY", "OPENAI_BASE_URL"}
	anthropicProvider = provider{"anthropic", "api.anthropic.com", "", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"}
	providers         = map[string]provider{
		"openai": openAIProvider, "openai-responses": openAIProvider, "anthropic": anthropicProvider,
		// The clouds' packages find their own servers and credentials.
		"bedrock": {name: "aws.bedrock"}, "vertex": {name: "gcp.vertex_ai"},
	}
)

// endpoints returns the named models, or with no names ROSTRUM_MODEL's.
func endpoints(names []string, models map[string]roles.Model) ([]agent.Endpoint, error) {
	if len(names) == 0 {
		e, err := endpointFromEnvironment()
		return []agent.Endpoint{e}, err
	}
	list, faults := make([]agent.Endpoint, len(names)), make([]error, len(names))
	for i, name := range names {
		def, ok := models[name]
		if !ok {
			faults[i] = fmt.Errorf("there is no model %q: define it under `models` in the roles file", name)
			continue
		}
		var err error
		if list[i], err = endpoint(name, def, true); err != nil {
			faults[i] = fmt.Errorf("model %s: %w", name, err)
		}
	}
	return list, errors.Join(faults...)
}

func endpointFromEnvironment() (agent.Endpoint, error) {
	setting := getenv("ROSTRUM_MODEL")
	if setting == "" {
		return agent.Endpoint{}, errors.New("ROSTRUM_MODEL is not set: set it to anthropic/NAME with ANTHROPIC_API_KEY, " +
			"or to openai/NAME with OPENAI_API_KEY, or with OPENAI_BASE_URL for any compatible server")
	}
	api, model, _ := strings.Cut(setting, "/")
	p, ok := providers[api]
	if model == "" || !ok {
		return agent.Endpoint{}, fmt.Errorf("ROSTRUM_MODEL is %q: write it as openai/NAME (also for a compatible server at "+
			"OPENAI_BASE_URL), openai-responses/NAME, anthropic/NAME, bedrock/NAME or vertex/NAME", setting)
	}
	e, err := endpoint(model, roles.Model{API: api, Model: model, KeyEnv: p.keyEnv}, false)
	if err != nil {
		return e, fmt.Errorf("ROSTRUM_MODEL=%s: %w", setting, err)
	}
	return e, nil
}

// endpoint completes def from the environment and the built-in prices. A provider's
// other variables belong with its key, so only a model that uses that key gets them.
func endpoint(name string, def roles.Model, fromFile bool) (e agent.Endpoint, err error) {
	p, ok := providers[cmp.Or(def.API, "openai")]
	if !ok {
		return e, fmt.Errorf("there is no API %q", def.API)
	}
	cfg, err := settings(def)
	if err != nil {
		return e, err
	}
	if def.KeyEnv == p.keyEnv {
		cfg.BaseURL = cmp.Or(cfg.BaseURL, getenv(p.urlEnv))
		cfg.Organization, cfg.Project = getenv("OPENAI_ORG_ID"), getenv("OPENAI_PROJECT_ID")
		// Anthropic refuses a key that belongs to a person or a service account without it.
		if id := getenv("ANTHROPIC_WORKSPACE_ID"); id != "" && p == anthropicProvider && !hasHeader(cfg, "anthropic-workspace-id") {
			cfg.Headers["anthropic-workspace-id"] = id
		}
	}
	if p.host != "" {
		cfg.BaseURL = cmp.Or(cfg.BaseURL, "https://"+p.host+p.path)
	}
	// A malformed URL has no host here, and the provider's package explains it.
	var host string
	if u, err := url.Parse(cfg.BaseURL); err == nil {
		host = strings.ToLower(u.Hostname())
	}
	if err := p.checkKey(cfg, host, def.KeyEnv, fromFile); err != nil {
		return e, err
	}
	// OpenAI's newer models take tools only on Responses, and all its others do there too.
	if !fromFile && def.API == "openai" && p.owns(host) {
		def.API = "openai-responses"
	}

	// Hashed, as a URL can hold a password. The key is left out, and so is the query, which may
	// hold one: providers count by the account, whose executors may each have their own.
	server, _, _ := strings.Cut(cfg.BaseURL, "?")
	server = strings.TrimSuffix(strings.TrimRight(server, "/"), "/v1")
	if p.host == "" {
		server += "\x00" + def.API + "\x00" + def.Project + "\x00" + def.Region
	}
	gate := sha256.Sum256([]byte(server + "\x00" + def.Model))
	e = agent.Endpoint{Name: name, Gate: fmt.Sprintf("%x", gate[:12]), Interval: def.Interval, ContextTokens: def.ContextTokens}
	e.Provider, e.ModelID = p.name, def.Model
	e.ReplyTokens = def.MaxTokens
	if p != openAIProvider {
		e.ReplyTokens = cmp.Or(def.MaxTokens, anthropic.DefaultMaxTokens)
	}
	if known, ok := prices.Lookup(makersName(def)); ok {
		e.ContextTokens = cmp.Or(e.ContextTokens, known.Context)
		if f, ok := priceFactor(def, host); ok {
			e.Price, e.LongPrice, e.LongTokens = scaled(&known, f), scaled(known.Long, f), known.Context
		}
	}
	if def.Price != nil {
		e.Price, e.LongPrice = new(agent.Price(*def.Price)), nil
	}
	// The agent leaves a quarter of the window for the reply, which must hold max_tokens.
	if def.MaxTokens < e.ContextTokens {
		e.ContextTokens = min(e.ContextTokens, (e.ContextTokens-def.MaxTokens)*4/3)
	}

	switch def.API {
	case "anthropic":
		e.Model, err = anthropic.New(forClaude(cfg))
	case "bedrock":
		e.Model, err = bedrock.New(context.Background(), forClaude(cfg), def.Region)
	case "vertex":
		e.Model, err = vertex.New(context.Background(), forClaude(cfg), def.Project, def.Region)
	case "openai-responses":
		e.Model, err = openai.NewResponses(cfg)
	default:
		e.Model, err = openai.New(cfg)
	}
	return e, err
}

// settings returns what def says of its requests, with its variables' values.
func settings(def roles.Model) (openai.Config, error) {
	cfg := openai.Config{
		Model: def.Model, Key: getenv(def.KeyEnv), MaxTokens: def.MaxTokens, Reasoning: def.Reasoning,
		Temperature: def.Temperature, Headers: map[string]string{}, Body: map[string]any{}, IdleTimeout: def.IdleTimeout,
	}
	for name, value := range def.Body {
		cfg.Body[name] = value
	}
	faults := make([]error, 1+len(def.Headers))
	cfg.BaseURL, faults[0] = expandURL(def.BaseURL)
	for i, name := range slices.Sorted(maps.Keys(def.Headers)) {
		cfg.Headers[name], faults[1+i] = expandVariables("the header "+name, def.Headers[name])
	}
	return cfg, errors.Join(faults...)
}

func forClaude(cfg openai.Config) anthropic.Config {
	return anthropic.Config{
		BaseURL: cfg.BaseURL, Model: cfg.Model, Key: cfg.Key, MaxTokens: cfg.MaxTokens, Reasoning: cfg.Reasoning,
		Temperature: cfg.Temperature, Headers: cfg.Headers, Body: cfg.Body, IdleTimeout: cfg.IdleTimeout,
	}
}

// owns is true of the provider's regional hosts too, such as eu.api.openai.com.
func (p provider) owns(host string) bool { return strings.HasSuffix("."+host, "."+p.host) }

func (p provider) checkKey(cfg openai.Config, host, keyEnv string, fromFile bool) error {
	inHeader := hasHeader(cfg, "authorization", "x-api-key", "api-key")
	switch {
	case p.host == "" && keyEnv != "" && cfg.Key == "":
		return fmt.Errorf("%s is empty: set it, or remove `key_env` to use the cloud's own credentials", keyEnv)
	case cfg.Key != "", p.host == "", host == "", isLoopback(host), inHeader && keyEnv == "":
	case p.owns(host) && keyEnv == "":
		return errors.New(host + " needs a key: name its variable in `key_env`, or give another server's `base_url`")
	case p.owns(host) && !fromFile:
		return fmt.Errorf("%s is empty: set it, or set %s to a server that needs no key", p.keyEnv, p.urlEnv)
	case fromFile && keyEnv != "":
		return fmt.Errorf("%s is empty: set it to the key for %s, or remove `key_env` if that server needs none", keyEnv, host)
	}
	return nil
}

// hasHeader takes names in lower case.
func hasHeader(cfg openai.Config, names ...string) bool {
	for name := range cfg.Headers {
		if slices.Contains(names, strings.ToLower(name)) {
			return true
		}
	}
	return false
}

var queryValue = regexp.MustCompile(`=\$\{\w+\}`)

// expandURL escapes a variable that is a value in the query, unless it has been escaped already.
func expandURL(base string) (string, error) {
	_, query, _ := strings.Cut(base, "?")
	escaped := queryValue.ReplaceAllStringFunc(query, func(reference string) string {
		if value := getenv(reference[len("=${") : len(reference)-1]); value != "" && !strings.Contains(value, "%") {
			return "=" + strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		}
		return reference
	})
	return expandVariables("base_url", base[:len(base)-len(query)]+escaped)
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// getenv drops the newline that often comes with a value read from a file.
func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

// keyVariables names the variables that hold the keys to models. Any that a header
// or a base URL takes may be one, but for those that no process does without, and plain words, which masking would tear out of all text.
func keyVariables(models map[string]roles.Model) []string {
	var names []string
	for _, m := range models {
		if m.KeyEnv != "" {
			names = append(names, m.KeyEnv)
		}
		for _, value := range append(slices.Collect(maps.Values(m.Headers)), m.BaseURL) {
			names = append(names, slices.DeleteFunc(references(value), func(name string) bool {
				return notSecret.MatchString(name) || !redact.MayBeSecret(name, getenv(name))
			})...)
		}
	}
	return names
}

func scaled(e *prices.Entry, f float64) *agent.Price {
	if e == nil {
		return nil
	}
	return agent.Price{Input: e.Input, Output: e.Output, CacheRead: e.CacheRead, CacheWrite: e.CacheWrite}.Times(f)
}
