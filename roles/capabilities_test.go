package roles_test

import (
	"strings"
	"testing"
	"time"

	"example.com/rostrum/roles"
)

func TestSettingsOfCodeAndMemory(t *testing.T) {
	parse := func(src string) (*roles.File, error) {
		return roles.Parse("roles.yaml", []byte("roles: {a: {agent: {"+src+"}}}"))
	}
	file, err := parse("tools: [code, memory], approve: [memory_write], code: {timeout: 1m, steps: 9, memory_mib: 64}, memory: {notebook: team}")
	if err != nil {
		t.Fatal(err)
	}
	if spec := file.Roles["a"].Agent; spec.Code != (roles.CodeSpec{Timeout: time.Minute, Steps: 9, MemoryMiB: 64}) || spec.Memory.Notebook != "team" {
		t.Errorf("got %+v", spec)
	}
	for src, want := range map[string]string{
		"code: {steps: 9}":                         "add code to tools",
		"memory: {notebook: team}":                 "add memory to tools",
		"tools: code, code: {memory: 64}":          `did you mean "memory_mib"?`,
		"tools: code, code: {memory_mib: 1}":       "16 or more",
		"tools: memory, memory: {notebook: 'a.>'}": "a notebook is named as a role is",
	} {
		if _, err := parse(src); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", src, err, want)
		}
	}
}
