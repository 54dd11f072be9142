package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

const counts = `name: job
inputs: {n: {type: integer}, word: {type: string, default: none}}
output: ${{ [inputs.n + 1, inputs.word] }}
steps: []
`

func applyPlan(r *rig.Rig, source string) runs.StoredPlan {
	return rig.JSON[runs.StoredPlan](r.Do(0, "plan", "apply", r.Write("stored.yaml", source), "--json"))
}

func showPlan(r *rig.Rig, name string) runs.StoredPlan {
	return rig.JSON[runs.StoredPlan](r.Do(0, "plan", "show", name, "--json"))
}

func TestStoredPlanIsStartedByName(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	expect.Equal(t, applyPlan(r, counts).Revision, 1)
	expect.Equal(t, applyPlan(r, "# the same\n"+counts).Revision, 1)
	expect.Equal(t, applyPlan(r, counts+"on: {schedule: {cron: '@yearly', inputs: {n: 1}}}").Revision, 2)
	r.Do(0, "plan", "show", "job").Shows("revision 2, is enabled, and next fires", "name: job inputs:", "@yearly (UTC)")
	r.Do(0, "plan", "disable", "job").Shows("is disabled")
	r.Do(0, "plan", "list").Shows("job", "disabled")
	r.Do(0, "__complete", "plan", "start", "j").Shows("job")

	ci := holderOf(t, r, newToken(r, "ci", "--scope", "submit"))
	start := []string{"plan", "start", "job", "-i", "n=41", "-i", "word=7", "--key", "k", "--label", "by=ci", "--priority", "3"}
	id := strings.TrimSpace(ci.Do(0, start...).Stdout())
	ci.Do(0, start...).Prints(id + "\n")
	ci.Do(2, "plan", "start", "job", "-i", "n=1", "--key", "k").Says("use a new key")
	ci.Do(2, "plan", "start", "job", "-i", "n=many").Says("input \"n\" takes JSON of type integer")
	ci.Do(2, "plan", "start", "job").Says("is required")
	ci.Do(2, "plan", "start", "job", "-i", "n=1", "--key", "").Says("--key is empty")
	ci.Do(2, "submit", "stored.yaml", "-i", "n=1", "--key", "").Says("--key is empty")
	ci.Do(2, "plan", "remove", "job").Says("lacks the scope admin")
	run := rig.JSON[runs.Run](r.Do(0, "status", id, "--json"))
	expect.Equal(t, []any{string(run.Output), run.Labels["by"], run.Priority}, []any{`[42,"7"]`, "ci", 3})
	expect.Equal(t, *run.Trigger, ledger.Trigger{Plan: "job", Revision: 2, Kind: ledger.ByHand})
	r.Do(0, "plan", "start", "job", "-i", "n=1", "--wait")

	r.Do(0, "plan", "remove", "job")
	r.Do(2, "plan", "start", "job").Says("no stored plan")
	r.Do(0, "plan", "list", "--json").Prints("[]\n")
	r.Do(0, "ledger", "@system").Shows("stored plan job as revision 2", "listed 1 schedule of plan job", "disabled plan job", "removed plan job")
	r.Do(0, "verify", "@system")
}

func TestARepeatedStartGetsItsRunWhateverHasBecomeOfThePlan(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	const first = "{name: job, labels: {team: web}, inputs: {n: {type: integer}, word: {type: string, default: none}}, steps: [%s]}"
	ids := map[string]string{}
	for key, steps := range map[string]string{"ended": "", "live": "{id: nap, sleep: 1h}"} {
		applyPlan(r, fmt.Sprintf(first, steps))
		ids[key] = r.Do(0, "plan", "start", "job", "-i", "n=1", "--key", key).Stdout()
	}
	applyPlan(r, strings.Replace(fmt.Sprintf(first, ""), "job", "other", 1))
	repeat := func() {
		t.Helper()
		for key, id := range ids {
			r.Do(0, "plan", "start", "job", "-i", "n=1", "--key", key).Prints(id)
			r.Do(2, "plan", "start", "job", "-i", "n=2", "--key", key)
			r.Do(2, "plan", "start", "job", "-i", "n=1", "--key", key, "--label", "by=ci")
			r.Do(2, "plan", "start", "other", "-i", "n=1", "--key", key).Says("use a new key")
		}
	}
	for _, revision := range []string{
		"{name: job, labels: {team: ops}, priority: 2, inputs: {n: {type: integer}, word: {type: string, default: other}}, steps: []}",
		"{name: job, inputs: {n: {type: string}}, steps: []}",
		"{name: job, inputs: {required: {type: string}}, steps: []}",
	} {
		applyPlan(r, revision)
		repeat()
	}
	r.Do(0, "plan", "remove", "job")
	repeat()
	r.Do(2, "plan", "start", "job", "-i", "n=1", "--key", "new").Says("no stored plan")
	expect.Equal(t, len(rig.JSON[[]runs.Run](r.Do(0, "list", "--json"))), len(ids))
}

func TestApplyRefusesWhatCouldNotRunUnattended(t *testing.T) {
	r := parallelRig(t)
	r.Serve()
	for source, why := range map[string]string{
		"steps: []":                                  "has no name",
		"{name: a/b, steps: []}":                     "can't stand in a URL",
		"{name: .., steps: []}":                      "can't stand in a URL",
		"{name: a, workspace: {path: .}, steps: []}": "as a url",
		"{name: a, on: {webhook: {verify: token, secret_env: HOOK_IS_UNSET}}, steps: []}":                           "HOOK_IS_UNSET is empty",
		"{name: a, inputs: {n: {}}, on: {schedule: {every: 1h}}, steps: []}":                                        `"n"`,
		"{name: a, title: '${{ inputs.n.x }}', inputs: {n: {default: {}}}, on: {schedule: {every: 1h}}, steps: []}": "could start no run",
	} {
		r.Do(2, "plan", "apply", r.Write("bad.yaml", source)).Says(why)
	}
	r.Do(0, "plan", "list", "--json").Prints("[]\n")
}

func TestScheduleFiresOnlyUnderAServer(t *testing.T) {
	r := parallelRig(t)
	r.Do(0, "plan", "apply", r.Write("plan.yaml", `name: job
inputs: {at: {type: string}}
output: ${{ inputs.at }}
on: {schedule: {every: 1s, inputs: {at: "${{ trigger.time }}"}}}
steps: []`)).Says("only `orchestrator serve` fires")
	r.Do(0, "run", r.Write("other.yaml", "steps: [{id: a, sleep: 1100ms}]"))
	expect.Equal(t, len(showPlan(r, "job").Firings), 0)

	r.Serve()
	var started []string
	r.Until("it fires twice", func() bool {
		started = nil
		for _, f := range showPlan(r, "job").Firings {
			if f.Outcome == runs.OutcomeStarted {
				started = append(started, f.Run)
			}
		}
		return len(started) >= 2
	})
	run := rig.JSON[runs.Run](r.Do(0, "status", started[0], "--json"))
	expect.Equal(t, string(run.Output), run.Trigger.Time.Format(`"2006-01-02T15:04:05Z"`))
	r.Do(0, "ledger", "@system").Shows("schedule 1 of plan job", "started run "+started[0])
}

func TestLargeStoredPlanSurvivesTrimPruneAndRestore(t *testing.T) {
	old := parallelRig(t)
	server := old.Serve()
	source := counts + "on: {schedule: {cron: '@yearly', inputs: {n: 1}}}\ndescription: " + strings.Repeat("long", 300_000)
	applyPlan(old, source)
	id := rig.JSON[runs.Run](old.Do(0, "plan", "start", "job", "-i", "n=1", "--json")).ID
	old.Do(0, "prune", id) // which trims
	server.Signal(syscall.SIGTERM).Exits(0)
	expect.Equal(t, showPlan(old, "job").Enabled, true)
	file := filepath.Join(old.Dir, "runs.tar.gz")
	old.Do(0, "backup", file)

	r := rig.New(t)
	r.Do(0, "restore", file)
	r.Serve()
	if p := showPlan(r, "job"); p.Enabled || p.Next != nil || p.Source != source {
		t.Errorf("after a restore it is enabled: %t, next at %v, with %d bytes of source", p.Enabled, p.Next, len(p.Source))
	}
	r.Do(0, "plan", "start", "job", "-i", "n=1", "--wait")
	r.Do(0, "plan", "enable", "job").Shows("next fires")
}

func TestSalvageKeepsPlansThatChangedAfterTheDamage(t *testing.T) {
	for stream, damaged := range map[string]string{"JOURNAL": `"name":"lost`, "BLOBS": "lost, on: "} {
		t.Run(stream, func(t *testing.T) {
			r := parallelRig(t)
			server := r.Serve()
			named := func(name string) string {
				return fmt.Sprintf("{name: %s, on: {schedule: {cron: '@yearly'}}, steps: []}", name)
			}
			for _, name := range []string{"early", "removed", "lost", "later"} {
				applyPlan(r, named(name))
			}
			r.Do(0, "plan", "remove", "removed")
			server.Kill()
			flipIn(t, lastBlock(filepath.Join(r.Data, "store"), stream), damaged)
			saved := filepath.Join(r.Dir, "saved")
			report := r.Do(1, "salvage", "--to", saved)
			if stream == "BLOBS" {
				report.Shows("stored plan lost: apply it again")
			}
			expect.NoError(t, os.RemoveAll(r.Data))
			r.Data, r.Env["ROSTRUM_DATA"] = saved, saved
			expect.Equal(t, len(rig.JSON[[]runs.StoredPlan](r.Do(0, "plan", "list", "--json"))), 2)
			for _, name := range []string{"early", "later"} {
				p := showPlan(r, name)
				expect.Equal(t, []any{p.Enabled, p.Source, len(p.Triggers)}, []any{false, named(name), 1})
				r.Do(0, "plan", "start", name)
			}
			r.Do(0, "backup", filepath.Join(r.Dir, "runs.tar.gz"))
		})
	}
}
