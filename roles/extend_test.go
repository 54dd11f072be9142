package roles_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/roles"
)

func agentOf(t *testing.T, keys string) *roles.AgentSpec {
	t.Helper()
	file, err := roles.Parse("roles.yaml", []byte("roles: {a: {agent: {"+keys+"}}}"))
	if err != nil {
		t.Fatal(err)
	}
	return file.Roles["a"].Agent
}

func TestThePrintedRolesAreThoseThatAreExtended(t *testing.T) {
	text, err := roles.ReadyMadeFile(append(roles.ReadyMadeNames(), "coder"))
	if err != nil {
		t.Fatal(err)
	}
	file, err := roles.Parse("printed.yaml", []byte(text))
	if err != nil || len(file.Roles) != 3 {
		t.Fatalf("got %+v, %v", file, err)
	}
	for name, role := range file.Roles {
		if got := agentOf(t, "extends: "+name); !reflect.DeepEqual(got, role.Agent) || got.Instructions == "" {
			t.Errorf("%s: got %+v, want %+v", name, got, role.Agent)
		}
	}
	if got := file.Roles["reviewer"].Agent.Tools; !slices.Equal(got, []string{"read", "skills"}) {
		t.Errorf("the reviewer must only read, and has %v", got)
	}
}

func TestTakingAReadyMadeRoleApart(t *testing.T) {
	orders := agentOf(t, "extends: reviewer").Instructions
	for keys, want := range map[string]string{
		"instructions: Mine.":                                "read skills|" + orders + "\nMine.",
		"instructions: Mine., without: [instructions, read]": "skills|Mine.",
		"without: instructions":                              "read skills|",
		"tools: [ask]":                                       "ask|" + orders,
		"tools: [], instructions: null":                      "|" + orders,
		"with: [web, read], web: {allow: a.test}":            "read skills web|" + orders,
	} {
		spec := agentOf(t, "extends: reviewer, "+keys)
		if got := strings.Join(spec.Tools, " ") + "|" + spec.Instructions; got != want {
			t.Errorf("%s: got %q, want %q", keys, got, want)
		}
	}
	if got := agentOf(t, "extends: coder, without: [shell], approve: [shell, write]").Approve; !slices.Equal(got, []string{"write_file", "edit_file"}) {
		t.Errorf("got %v", got)
	}
}
