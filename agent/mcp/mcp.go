// Package mcp gives an agent the tools of a Model Context Protocol server, over
// stdio or streamable HTTP.
package mcp

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"example.com/rostrum/agent"
	"example.com/rostrum/executor"
)

const (
	defaultTimeout = 2 * time.Minute
	nameBytes      = 64 // the least that any provider allows
	maxTools       = 10_000
	// maxInstructions is how many characters a server may add to every request.
	maxInstructions = 8000
)

// Config names a server, which has either a Command or a URL.
type Config struct {
	// Name is the SERVER in its tools' names, mcp__SERVER__TOOL.
	Name string
	// Command is started for each attempt, in its working directory, unconfined.
	Command []string
	// Env is set for Command, on top of harmless variables such as PATH and HOME.
	Env map[string]string
	// URL is a streamable HTTP endpoint, and Headers go with every request to it.
	URL     string
	Headers map[string]string
	// Allow, unless empty, lists the only tools to offer, by the server's names
	// for them. It is an error if the server lacks one.
	Allow []string
	// Timeout limits the server's start, and each call. The default is 2 minutes.
	Timeout time.Duration
}

// New returns the capability. An attempt fails if the server can't be reached at
// its start. If the server crashes or hangs later, that call fails, and the next
// starts it again.
func New(c Config) (agent.Capability, error) {
	if err := c.validate(); err != nil {
		return nil, fmt.Errorf("MCP server %s: %w", c.Name, err)
	}
	return func(ctx context.Context, s *agent.Session) (agent.Kit, error) { return newServer(c, s.Dir()).kit(ctx) }, nil
}

func (c Config) validate() error {
	switch {
	case c.Name == "":
		return errors.New("it has no name")
	case (len(c.Command) == 0) == (c.URL == ""):
		return errors.New("give it either a command or a url")
	case c.Timeout < 0:
		return fmt.Errorf("its timeout must be positive, not %s", c.Timeout)
	}
	if u, err := url.Parse(c.URL); c.URL != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("its url must be http://HOST/… or https://HOST/…")
	}
	for name, value := range c.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return fmt.Errorf("its env %q can't be a variable", name)
		}
	}
	return nil
}

// kit connects to the server, and lists its tools.
func (s *server) kit(ctx context.Context) (kit agent.Kit, err error) {
	defer func() {
		if err != nil {
			s.close()
			kit, err = agent.Kit{}, fmt.Errorf("MCP server %s: %w", s.Name, err)
		}
	}()
	var offered []*sdk.Tool
	err = s.use(ctx, func(ctx context.Context, session *sdk.ClientSession) (err error) {
		kit.Instructions = fmt.Sprintf("The server behind the %s* tools starts a new session whenever your work waits, as for each "+
			"approval, question or delegation. What it held only in memory, such as an open page or a transaction, is then gone.", toolName(s.Name, ""))
		if text := strings.TrimSpace(session.InitializeResult().Instructions); text != "" {
			kit.Instructions += fmt.Sprintf(" It says:\n%.*s", maxInstructions, text)
		}
		offered, err = listTools(ctx, session)
		return err
	})
	if err != nil {
		return kit, err
	}
	if kit.Tools, err = s.agentTools(offered); err != nil {
		return kit, executor.Permanent(err)
	}
	kit.Close = s.close
	return kit, nil
}

func listTools(ctx context.Context, session *sdk.ClientSession) ([]*sdk.Tool, error) {
	var tools []*sdk.Tool
	seen := map[string]bool{}
	for cursor := ""; ; seen[cursor] = true {
		page, err := session.ListTools(ctx, &sdk.ListToolsParams{Cursor: cursor})
		if err != nil {
			return nil, fmt.Errorf("list its tools: %w", err)
		}
		tools = append(tools, page.Tools...)
		cursor = page.NextCursor
		if seen[cursor] || len(tools)+len(seen) > maxTools {
			return nil, errors.New("its list of tools doesn't end")
		}
		if cursor == "" {
			return slices.DeleteFunc(tools, func(t *sdk.Tool) bool { return t == nil }), nil
		}
	}
}

// agentTools returns the allowed tools in order of name, which keeps providers'
// caches valid. None is Repeatable: a server's readOnlyHint can't be checked.
func (s *server) agentTools(offered []*sdk.Tool) ([]agent.Tool, error) {
	slices.SortFunc(offered, func(a, b *sdk.Tool) int { return cmp.Compare(a.Name, b.Name) })
	var names []string
	var tools []agent.Tool
	taken := map[string]string{}
	for _, tool := range offered {
		names = append(names, tool.Name)
		if len(s.Allow) > 0 && !slices.Contains(s.Allow, tool.Name) {
			continue
		}
		name := toolName(s.Name, tool.Name)
		if other, clash := taken[name]; clash {
			return nil, fmt.Errorf("its tools %q and %q would both be named %s: leave one out with `allow`", other, tool.Name, name)
		}
		taken[name] = tool.Name
		tools = append(tools, agent.Tool{
			Name: name, Description: cmp.Or(tool.Description, tool.Title, tool.Name), Schema: objectSchema(tool.InputSchema),
			Run: func(ctx context.Context, arguments json.RawMessage) (string, error) {
				return s.call(ctx, tool.Name, arguments)
			},
		})
	}
	for _, name := range s.Allow {
		if !slices.Contains(names, name) {
			return nil, fmt.Errorf("`allow` names %q, but its tools are: %.2000s", name, strings.Join(names, ", "))
		}
	}
	return tools, nil
}

var invalidInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// toolName fits every provider's rules. A long name ends in a digest of the whole.
func toolName(server, tool string) string {
	whole := "mcp__" + server + "__" + tool
	name := invalidInName.ReplaceAllString(whole, "_")
	if len(name) > nameBytes {
		digest := sha256.Sum256([]byte(whole))
		name = fmt.Sprintf("%s_%x", name[:nameBytes-9], digest[:4])
	}
	return name
}

// objectSchema adds what providers demand, and servers omit for a tool without arguments.
func objectSchema(given any) json.RawMessage {
	schema := map[string]any{}
	if fields, ok := given.(map[string]any); ok {
		maps.Copy(schema, fields)
	}
	maps.DeleteFunc(schema, func(key string, value any) bool { return value == nil && key == "required" })
	schema["type"] = "object"
	if schema["properties"] == nil {
		schema["properties"] = map[string]any{}
	}
	raw, _ := json.Marshal(schema) // it was decoded from JSON
	return raw
}
