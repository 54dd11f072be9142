package process

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
)

func TestAConfinedScript(t *testing.T) {
	optional.Need(t, "Landlock", sandbox.Check())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	work, extra, private := t.TempDir(), t.TempDir(), t.TempDir()
	t.Chdir(work)
	expect.NoError(t, os.WriteFile(filepath.Join(private, "key"), nil, 0o600))
	r := Shell(nil)
	expect.NoError(t, r.Confine(sandbox.Policy{Writable: []string{extra}, Hidden: []string{private}}))
	confined := func(text string) *outcome { return try(t.Context(), r, bus.Task{Script: text}) }
	confined(`touch here `+extra+`/f "$(mktemp)"; echo '{"output": 1}' >"$ROSTRUM_RESULT"`).succeeds(t, "1")
	confined("#"+strings.Repeat("x", longestInline)+"\nls").succeeds(t, `"here"`)
	confined(`touch ../outside`).fails(t, false, "exit status 1")
	confined(`cat `+private+`/key`).fails(t, false, "exit status 1")

	t.Chdir(filepath.Dir(private))
	confined(`true`).fails(t, true, private, "`sandbox: none`")
}

func TestOnlyAReviewOfAnAgentsWorkIsConfinedByDefault(t *testing.T) {
	optional.Need(t, "Landlock", sandbox.Check())
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("DEPLOY_TOKEN", "made-up-Zq81xLw4")
	t.Setenv("TEST_TOKEN", "made-up-40TbNq17")
	work, outside := t.TempDir(), t.TempDir()
	t.Chdir(work)
	r := Shell(nil, "TEST_TOKEN")
	expect.NoError(t, r.ConfineReviews(sandbox.Policy{Hidden: []string{outside}}))
	const text = `{ ls "$OUTSIDE" && echo reads; echo "${DEPLOY_TOKEN:+deploys} ${TEST_TOKEN:+tests}"; } >seen`
	for want, reviews := range map[string][]*bus.Review{"reads\ndeploys tests\n": {nil, {}}, " tests\n": {{ByAgent: true}}} {
		for _, review := range reviews {
			o := try(t.Context(), r, bus.Task{Script: text, Review: review, Env: map[string]string{"OUTSIDE": outside}})
			if seen, _ := os.ReadFile("seen"); o.err != nil || string(seen) != want {
				t.Errorf("%+v: saw %q, %v", review, seen, o.err)
			}
		}
	}

	t.Chdir(filepath.Dir(outside))
	script(t, "echo free").succeeds(t, `"free"`)
	try(t.Context(), r, bus.Task{Role: "tests", Script: "true", Review: &bus.Review{ByAgent: true}}).
		fails(t, true, "an agent's work", "roles: {tests: {shell: {}, sandbox: none}}")
}

func TestACommandIsFoundFromAnyDirectory(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.NoError(t, os.WriteFile("handler", []byte("#!/bin/sh\npwd -P\n"), 0o700))
	r, err := Command([]string{"./handler"}, nil)
	expect.NoError(t, err)
	dir := sandbox.Resolve(t.TempDir())
	t.Chdir(dir)
	try(t.Context(), r, bus.Task{}).succeeds(t, `"`+dir+`"`)
}
