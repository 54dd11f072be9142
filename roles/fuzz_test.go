package roles_test

import (
	"errors"
	"reflect"
	"testing"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/roles"
)

// FuzzParse checks that a file is either refused with faults, or holds only
// roles that an executor can rely on.
func FuzzParse(f *testing.F) {
	f.Add(`
models:
  m: {api: openai, base_url: "http://127.0.0.1:1/v1", model: x, key_env: K, context: 9, rate: 5/10s, usd_per_mtok: {input: 1, output: 2}}
roles:
  a: &a {shell: {}, slots: 2, sandbox: landlock, writable: [out]}
  b: {<<: *a, slots: 1}
  c: {command: [python3, c.py], clone: "https://*"}
  d: {agent: {model: m, tools: [read, shell], approve: [shell], delegate: c, shell: {timeout: 1m}, mcp: {s: {command: [s]}}}}
  e: {cli: {preset: codex, args: [-v]}}`)
	f.Add(`{"roles": {"a": {"echo": null, "Slots": "2"}}}`)
	f.Fuzz(func(t *testing.T, src string) {
		file, err := roles.Parse("roles", []byte(src))
		if err != nil {
			if faults, _ := errors.AsType[document.Faults](err); len(faults) == 0 || file != nil {
				t.Fatalf("got %v, %#v", file, err)
			}
			return
		}
		if again, err := roles.Parse("roles", []byte(src)); err != nil || !reflect.DeepEqual(again, file) {
			t.Fatalf("got %+v, and then %+v, %v", file, again, err)
		}
		for name, m := range file.Models {
			if m.API == "" || m.Model == "" || m.Interval < 0 || m.Price != nil && min(m.Price.Input, m.Price.Output) < 0 {
				t.Fatalf("model %s is %+v", name, m)
			}
		}
		for name, r := range file.Roles {
			if roles.CheckName(name) != nil || r.Kind == "" || r.Slots < 0 || (r.Kind == roles.Agent) != (r.Agent != nil) ||
				(r.Kind == roles.CLI) != (r.CLI != nil) || (r.Kind == roles.Command) != (len(r.Command) > 0) {
				t.Fatalf("role %s is %+v", name, r)
			}
			if r.Agent == nil {
				continue
			}
			for _, model := range r.Agent.Models {
				if _, defined := file.Models[model]; !defined {
					t.Fatalf("role %s uses the undefined model %q", name, model)
				}
			}
		}
	})
}
