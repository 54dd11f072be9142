package roles_test

import (
	"strings"
	"testing"

	"example.com/rostrum/roles"
)

func TestNearMissesNameTheirFix(t *testing.T) {
	for src, want := range map[string]string{
		"roles: {a: shell}":                                                 "write {shell: {}}",
		"roles: {Builder: {shell: {}}}":                                     "such as builder",
		"roles:\n- a: {shell: {}}":                                          `remove the "- "`,
		"roles:\n  a:\n    shell:\n    clone: a, b":                         "put [ ] around them",
		"roles: {a: {agent: {tools: shell, shell: {timeout: 1w}}}}":         "ms, s, m, h and d",
		"roles: {a: {agent: {mcp: {s: {command: [s], env: {NAME: “b”}}}}}}": "curly quotes",
		"models: {m: {api: openai, model: x, context: 128k}}":               "write only digits",
	} {
		if _, err := roles.Parse("roles.yaml", []byte(src)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", src, err, want)
		}
	}
}

func TestAnchorsHaveAPlace(t *testing.T) {
	f, err := roles.Parse("roles.yaml", []byte("x-small: &small {slots: 2}\nroles: {a: {<<: *small, shell: {}}}"))
	if err != nil || f.Roles["a"].Slots != 2 {
		t.Errorf("got %+v, %v", f, err)
	}
}
