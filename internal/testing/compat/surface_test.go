package compat

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rostrum/internal/cli/executor"
	"example.com/rostrum/internal/cli/orchestrator"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

func TestCommandsAndFlags(t *testing.T) {
	t.Parallel()
	holdTo(t, "commands.txt", append(describeCommand(orchestrator.Command()), describeCommand(executor.Command())...))
}

// describeCommand gives a line for each thing about cmd and its subcommands that
// a script can depend on. Each stands alone, so that an addition changes no other.
func describeCommand(cmd *cobra.Command) []string {
	path := cmd.CommandPath()
	lines := []string{path}
	for _, alias := range cmd.Aliases {
		lines = append(lines, path+" is also "+alias)
	}
	cmd.InheritedFlags() // adds them to Flags
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		lines = append(lines, fmt.Sprintf("%s --%s %s, default %q", path, f.Name, f.Value.Type(), f.DefValue))
		if f.Shorthand != "" {
			lines = append(lines, fmt.Sprintf("%s --%s is also -%s", path, f.Name, f.Shorthand))
		}
	})
	for _, sub := range cmd.Commands() {
		lines = append(lines, describeCommand(sub)...)
	}
	return lines
}

// The tests of internal/server/api hold the OpenAPI document to the routes that are served.
func TestRoutes(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Serve()
	owner, creds, err := home.Find(r.Data)
	check(err)
	req := expect.Must(http.NewRequestWithContext(t.Context(), http.MethodGet, owner.API+"/openapi.json", nil))
	req.Header.Set("Authorization", "Bearer "+creds.Token)
	resp, err := owner.HTTPClient().Do(req)
	check(err)
	defer resp.Body.Close()
	var doc openAPI
	check(json.NewDecoder(resp.Body).Decode(&doc))

	var lines []string
	for path, item := range doc.Paths {
		for method, raw := range item {
			if method != "parameters" {
				var op operation
				check(json.Unmarshal(raw, &op))
				lines = append(lines, doc.describe(strings.ToUpper(method)+" "+path, op)...)
			}
		}
	}
	for name, s := range doc.Components.Schemas {
		lines = append(lines, s.describe("schema "+name)...)
	}
	holdTo(t, "routes.txt", lines)
}

type openAPI struct {
	Paths      map[string]map[string]json.RawMessage
	Components struct {
		Schemas    map[string]*schema
		Parameters map[string]parameter
	}
}

type operation struct {
	Security    []map[string][]string
	Parameters  []parameter
	RequestBody body
	Responses   map[string]body
}

type parameter struct {
	Ref      string `json:"$ref"`
	Name, In string
	Schema   *schema
}

type body struct {
	Content map[string]struct{ Schema *schema }
}

func (doc openAPI) describe(route string, op operation) []string {
	lines := []string{route}
	for _, way := range op.Security {
		for scheme, scopes := range way {
			lines = append(lines, fmt.Sprintf("%s takes a %s with the scopes %v", route, scheme, scopes))
		}
	}
	if len(op.Security) == 0 {
		lines = append(lines, route+" needs no token")
	}
	for _, p := range op.Parameters {
		p = cmp.Or(doc.Components.Parameters[lastPart(p.Ref)], p)
		lines = append(lines, p.Schema.describe(route+" "+p.In+" "+p.Name)...)
	}
	for media, content := range op.RequestBody.Content {
		lines = append(lines, content.Schema.describe(route+" request "+media)...)
	}
	for status, response := range op.Responses {
		lines = append(lines, route+" response "+status)
		for media, content := range response.Content {
			lines = append(lines, content.Schema.describe(route+" response "+status+" "+media)...)
		}
	}
	return lines
}

type schema struct {
	Ref           string `json:"$ref"`
	Type, Default any
	Enum          []any
	Properties    map[string]*schema
	Items         *schema
	OneOf, AnyOf  []*schema
}

func (s *schema) describe(at string) []string {
	if s == nil {
		return []string{at}
	}
	lines := []string{fmt.Sprint(at, ": ", cmp.Or(lastPart(s.Ref), fmt.Sprint(cmp.Or[any](s.Type, "any"))))}
	if s.Default != nil {
		lines = append(lines, fmt.Sprint(at, " defaults to ", s.Default))
	}
	for _, value := range s.Enum {
		lines = append(lines, fmt.Sprint(at, " may be ", value))
	}
	for name, property := range s.Properties {
		lines = append(lines, property.describe(at+"."+name)...)
	}
	if s.Items != nil {
		lines = append(lines, s.Items.describe(at+"[]")...)
	}
	for _, choice := range slices.Concat(s.OneOf, s.AnyOf) {
		lines = append(lines, choice.describe(at)...)
	}
	return lines
}

func lastPart(ref string) string { return ref[strings.LastIndex(ref, "/")+1:] }
