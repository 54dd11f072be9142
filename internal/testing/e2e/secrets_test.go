package e2e

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

func TestTheExecutorsSecretsAreNeverStored(t *testing.T) {
	t.Parallel()
	// Any stored half of a secret counts as a leak.
	const first, second = "made-up-Zq81", "xLw40TbN7Hd2"
	r := rig.New(t)
	r.Serve()
	r.Env["GITHUB_TOKEN"], r.Env["DOOR_CODE"], r.Env["DB_PASSWORD"] = first+second, second+first, "postgres"
	r.Executor("one", "--roles", r.Write("roles.yaml", `
roles:
  shell: {shell: {}}
  opener: {command: [sh, -c, 'echo "$DOOR_CODE"'], secrets: [DOOR_CODE]}
  judge:
    command: [sh, -c, 'echo "{\"approved\": false, \"findings\": [{\"text\": \"saw $GITHUB_TOKEN\"}]}"']
`))
	id := r.Submit(`
defaults: {max_reworks: 0}
steps:
  - id: live
    run: |
      printf 'token %.12s' "$GITHUB_TOKEN" >&2
      until [ -e rest ]; do sleep 0.02; done
      echo "${GITHUB_TOKEN#????????????} $DB_PASSWORD" >&2
      until [ -e end ]; do sleep 0.02; done
  - {id: asks, run: 'grep -q answers || echo "{\"ask\": \"Use $GITHUB_TOKEN?\"}" >"$ROSTRUM_RESULT"'}
  - {id: cut, run: 'printf "%s%0488d" "$GITHUB_TOKEN" 0 >&2; printf "%s%08180d" "$GITHUB_TOKEN" 0; exit 1'}
  - {id: prints, retries: 2, run: 'echo "$GITHUB_TOKEN"'}
  - {id: result, run: 'echo "{\"output\": {\"$GITHUB_TOKEN\": 1}}" >"$ROSTRUM_RESULT"'}
  - {id: listed, role: opener}
  - {id: tested, run: "true", reviews: [{id: r, run: 'printf "%s%08180d" "$GITHUB_TOKEN" 0; exit 1'}]}
  - {id: judged, run: "true", reviews: [{id: r, role: judge, prompt: Judge.}]}
`)
	r.AwaitStep(id, "live", runs.Running)
	liveLog := func(want string) {
		r.Until(want, func() bool { return strings.TrimSpace(r.Do(0, "logs", id, "live").Stdout()) == want })
	}
	liveLog("token")
	r.Write("rest", "")
	liveLog("token [secret] postgres")
	r.Write("end", "")
	if q := r.AwaitQuestion(id); q.Text != "Use [secret]?" {
		t.Errorf("asked %q", q.Text)
	} else {
		r.Do(0, "answer", q.ID, "yes")
	}
	r.Do(1, "watch", id)
	for step, want := range map[string]string{"prints": "GITHUB_TOKEN", "result": "GITHUB_TOKEN", "listed": "DOOR_CODE", "cut": "[secret]", "tested": "[secret]", "judged": "saw [secret]"} {
		if got := r.AwaitStep(id, step, runs.Failed); !strings.Contains(got.Error, want) || got.Attempts > 1 {
			t.Errorf("%s: %d attempts, and %.100q", step, got.Attempts, got.Error)
		}
	}
	if err := filepath.WalkDir(r.Data, func(path string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(first)) || bytes.Contains(data, []byte(second)) {
			t.Errorf("%s holds a secret", path)
		}
		return nil
	}); err != nil {
		t.Fatal(err)
	}
}

func TestACodingCLIReviewsByTheBasesInstructionsAndLeaksNoSecret(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Env["GITHUB_TOKEN"] = "made-up-Zq81xLw4"
	r.Write("CLAUDE.md", "base")
	r.Write("stand-in", `cat >/dev/null; cat CLAUDE.md .claude/* >&2; echo " $GITHUB_TOKEN" >&2
		echo '{"type":"result","is_error":false,"result":"","structured_output":{"approved":true,"findings":[]}}'`)
	roles := r.Write("roles.yaml", "roles: {critic: {cli: {preset: claude, program: sh, preset_args: [stand-in]}}}")
	r.Do(0, "run", "--roles", roles, r.Write("plan.yaml", `
workspace: {path: .}
steps:
  - id: a
    run: mkdir .claude; echo planted | tee CLAUDE.md >.claude/rules
    reviews: [{id: r, role: critic, prompt: Judge.}]
`))
	if log := r.Do(0, "logs", "@latest", "a").Shows("base", "[secret]", ".claude/rules, CLAUDE.md").Stdout(); strings.Contains(log, "planted") {
		t.Errorf("the log is %s", log)
	}
}
