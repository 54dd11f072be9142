package e2e

import (
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// A token of model m costs a tenth of a cent, whichever way it goes.
const (
	usdPerToken = 0.001
	budgetRoles = `models:
  m: {api: openai, model: m, key_env: OPENAI_API_KEY, max_tokens: 2000, usd_per_mtok: {input: 1000, output: 1000}}
  unpriced: {api: openai, model: m, key_env: OPENAI_API_KEY}
roles:
  agent: {agent: {model: m, tools: []}}
  unpriced: {agent: {model: unpriced, tools: []}}
  shell: {shell: {}}
`
)

// budgeted is a rig whose provider keeps a bill.
type budgeted struct {
	*rig.Rig
	t    *testing.T
	bill modeltest.Bill
	// zone has its noon about now, so that no period ends during a test.
	zone string
}

func withBudgets(t *testing.T, script modeltest.Script) *budgeted {
	b := &budgeted{Rig: parallelRig(t), t: t, zone: fmt.Sprintf("Etc/GMT%+d", time.Now().UTC().Hour()-12)}
	useModel(t, b.Rig, b.bill.Meter(script))
	b.Write("roles.yaml", budgetRoles)
	return b
}

func saysDone(modeltest.Request) modeltest.Reply { return modeltest.Say("Done") }

func (b *budgeted) serve(args ...string) *rig.Process {
	return b.Serve(append([]string{"--roles", "roles.yaml"}, args...)...)
}

func (b *budgeted) set(name string, args ...string) *rig.Process {
	b.t.Helper()
	return b.Do(0, append([]string{"budget", "set", name, "--per", "day", "--zone", b.zone}, args...)...)
}

// await returns a budget once something holds of it.
func (b *budgeted) await(name, what string, holds func(runs.Budget) bool) (found runs.Budget) {
	b.t.Helper()
	c := b.Client()
	b.Until(what, func() bool {
		all := expect.Must(c.Budgets(b.t.Context()))
		found = all[slices.IndexFunc(all, func(each runs.Budget) bool { return each.Name == name })]
		return holds(found)
	})
	return found
}

func (b *budgeted) budget(name string) runs.Budget {
	return b.await(name, "", func(runs.Budget) bool { return true })
}

// waitsAt returns a run's first step once that waits at a budget, which must not have paused the run.
func (b *budgeted) waitsAt(run, budget string) (step runs.Step) {
	b.t.Helper()
	c := b.Client()
	b.Until("a wait at budget "+budget, func() bool {
		now := expect.Must(c.Run(b.t.Context(), run))
		if now.Status != runs.Running {
			b.t.Fatalf("the run is %s (%s%s), and should wait at budget %s", now.Status, now.Reason, now.Error, budget)
		}
		step = now.Steps[0]
		return step.Wait.Kind == runs.WaitBudget && step.Wait.Name == budget
	})
	return step
}

// billed has the tokens of the calls whose request has a word, and how many of those were answered whole.
func (b *budgeted) billed(word string) (tokens int64, whole int) {
	for _, c := range b.bill.Charges() {
		if strings.Contains(string(c.Request.Fields["messages"]), word) {
			tokens += int64(c.InputTokens + c.OutputTokens)
			if !c.CutOff {
				whole++
			}
		}
	}
	return tokens, whole
}

func (b *budgeted) wantSpent(name, word string) {
	b.t.Helper()
	tokens, _ := b.billed(word)
	if got := b.budget(name); got.Spent.Tokens != tokens || math.Abs(got.Spent.USD-float64(tokens)*usdPerToken) > 1e-6 || got.Reserved != (runs.Amount{}) {
		b.t.Errorf("after a bill of %d tokens: %+v", tokens, got)
	}
}

// fanOf is a step of so many calls, which have the word in their prompts.
func fanOf(word string, calls int) string {
	return fmt.Sprintf("{id: a, prompt: %s, retries: 0, for_each: [%s0]}", word, strings.Repeat("0, ", calls-1))
}

func TestABudgetHoldsRunsAndTheirChildrenUntilItIsRaised(t *testing.T) {
	const most, calls = 4000, 50
	for unit, caps := range map[string][2]string{"tokens": {"4000", "1000000"}, "usd": {"4", "1000"}} {
		t.Run(unit, func(t *testing.T) {
			rc, b := newReceiver(t), withBudgets(t, saysDone)
			flags := []string{"--notify", rc.url, "--slots", "3"}
			server := b.serve(flags...)
			b.set("web", "--"+unit, caps[0], "--label", "team=web")
			held := []string{
				b.Submit("{labels: {team: web}, steps: [" + fanOf("WEB", calls/2) + "]}"),
				b.Submit("steps: [{id: nest, plan: {labels: {team: free}, steps: ["+fanOf("WEB", calls/2)+"]}}]", "--label", "team=web", "--label", "by=hand"),
			}
			allWait := func() runs.Budget {
				return b.await("web", "every call to be made or to wait", func(now runs.Budget) bool {
					_, whole := b.billed("WEB")
					return now.Waiting+whole == calls && now.Reserved == runs.Amount{}
				})
			}
			waiting := allWait().Waiting
			reached := rc.await(b.Rig, "budget.reached", true)
			expect.Has(t, string(reached.body), `"data":{"name":"web","budget":{"name":"web"`, `"resets":`, `!"run"`)
			awaitMetrics(t, b.Rig, server.API(), fmt.Sprintf(`rostrum_budget_cap{budget="web",unit=%q} %s`, unit, caps[0]),
				fmt.Sprintf(`rostrum_budget_reserved{budget="web",unit=%q} 0`, unit), fmt.Sprintf(`rostrum_budget_tasks_waiting{budget="web"} %d`, waiting))
			b.Do(0, "budget", "list").Shows("web team=web", fmt.Sprint(waiting, " tasks"))
			b.Do(0, "status", held[0]).Shows("is running", "budget web")

			// More tasks wait than there are slots.
			b.Do(0, "watch", b.Submit("{labels: {team: data}, steps: ["+fanOf("DATA", calls)+"]}"))
			b.Do(0, "watch", b.Submit("{labels: {team: web}, steps: [{id: a, run: 'true'}]}"))
			server.Kill()
			b.serve(flags...)
			expect.Equal(t, allWait().Waiting, waiting)
			if tokens, _ := b.billed("WEB"); tokens > most || tokens < most/2 {
				t.Errorf("the bill is %d tokens, want a little under %d", tokens, most)
			}
			b.wantSpent("web", "WEB")

			b.set("web", "--"+unit, caps[1])
			for _, run := range held {
				b.Do(0, "watch", run)
				expect.Equal(t, len(b.Events(run, ledger.RunPaused, ledger.AttemptFailed)), 0)
			}
			b.wantSpent("web", "WEB")
			b.Do(0, append([]string{"prune"}, held...)...)
			b.wantSpent("web", "WEB")
			expect.Equal(t, len(b.Events(ledger.System, ledger.BudgetReached)), 1)
			b.Do(0, "ledger", ledger.System).Shows("set budget web to", "for runs with team=web", "reached budget web", "counted towards budgets", "of run ")
		})
	}
}

func TestABudgetCountsWhatWasSpentBeforeItAndEndsWithItsRemoval(t *testing.T) {
	b := withBudgets(t, saysDone)
	b.serve()
	first := b.Submit("{labels: {team: web}, steps: [" + fanOf("WEB", 3) + "]}")
	b.Do(0, "watch", first)
	b.Do(0, "prune", first)
	b.Do(0, "watch", b.Submit("steps: ["+fanOf("OTHER", 1)+"]"))
	b.set("web", "--tokens", "100", "--label", "team=web").Shows("0 tokens.")
	b.wantSpent("web", "WEB")
	b.set("all", "--usd", "100")
	b.wantSpent("all", "")

	run := b.Submit("{labels: {team: web}, steps: [{id: a, prompt: WEB, retries: 0}]}")
	expect.Equal(t, b.waitsAt(run, "web").Wait.Until.Equal(b.budget("web").Resets), true)
	expect.Equal(t, len(b.bill.Charges()), 4)
	b.Do(0, "budget", "remove", "web")
	b.Do(0, "watch", run)
	b.wantSpent("all", "")
}

func TestTwoBudgetsAndARunsOwnLimitEachHold(t *testing.T) {
	b := withBudgets(t, saysDone)
	b.serve()
	b.set("web", "--tokens", "2000", "--label", "team=web")
	b.set("all", "--usd", "4")
	run := b.Submit("{labels: {team: web}, limits: {tokens: 6000}, steps: [" + fanOf("WEB", 60) + "]}")
	within := func(most int64) {
		t.Helper()
		if tokens, _ := b.billed("WEB"); tokens > most || tokens < most-1500 {
			t.Errorf("the bill is %d tokens, want a little under %d", tokens, most)
		}
	}
	for _, each := range []struct {
		name, flag string
		most       int64
	}{{"web", "--tokens", 2000}, {"all", "--usd", 4000}} {
		b.await(each.name, "every call to wait at "+each.name, func(now runs.Budget) bool {
			_, whole := b.billed("WEB")
			return now.Waiting+whole == 60 && now.Reserved == runs.Amount{}
		})
		within(each.most)
		expect.Equal(t, len(b.Events(run, ledger.RunPaused)), 0)
		b.set(each.name, each.flag, "1000000")
	}
	b.AwaitEvent(run, ledger.RunPaused)
	within(6000)
	b.Do(0, "resume", run, "--tokens", "1000000")
	b.Do(0, "watch", run)
	b.wantSpent("web", "WEB")
	b.wantSpent("all", "WEB")
}

func TestAReplyThatABudgetCutIsAskedForAgainOnlyWithMoreRoom(t *testing.T) {
	b := withBudgets(t, modeltest.Replies(modeltest.Turn{Text: "A long story", OutputTokens: 1900}.Reply()))
	b.serve()
	b.set("all", "--tokens", "1500")
	run := b.Submit("steps: [{id: a, prompt: Tell, retries: 0}]")
	b.waitsAt(run, "all")
	spent := b.budget("all").Spent.Tokens
	// This leaves as much as a new period would, and no more than the call has had.
	b.set("all", "--tokens", fmt.Sprint(spent+1500))
	b.Do(0, "watch", b.Submit("steps: [{id: a, run: 'true'}]"))
	b.waitsAt(run, "all")
	b.set("all", "--tokens", "10000")
	b.Do(0, "watch", run)
	b.Do(0, "output", run, "a").Prints("A long story\n")
	charges := b.bill.Charges()
	expect.Equal(t, []any{len(charges), charges[0].CutOff}, []any{2, true})
	b.wantSpent("all", "")
}

func TestACancelGivesBackNothingThatTheProviderMayBill(t *testing.T) {
	arrived, reply := make(chan struct{}, 3), make(chan struct{})
	b := withBudgets(t, func(modeltest.Request) modeltest.Reply {
		arrived <- struct{}{}
		<-reply
		return modeltest.Turn{Text: "Done", OutputTokens: 2000}.Reply()
	})
	b.serve("--slots", "3")
	b.set("all", "--tokens", "100000")
	run := b.Submit("steps: [" + fanOf("WEB", 3) + "]")
	b.Until("three calls", func() bool { return len(arrived) == 3 })
	b.Do(0, "cancel", run)
	close(reply)
	b.Until("the bill", func() bool { return len(b.bill.Charges()) == 3 })
	after := b.await("all", "the reservations to end", func(now runs.Budget) bool { return now.Reserved == runs.Amount{} })
	if billed := int64(b.bill.Tokens()); after.Spent.Tokens < billed || after.Spent.Tokens > billed*3/2 {
		t.Errorf("after a bill of %d tokens: %+v", billed, after)
	}
}

func TestAModelWithNoPriceIsRefusedOnlyUnderABudgetInDollars(t *testing.T) {
	b := withBudgets(t, saysDone)
	b.Write("roles.yaml", budgetRoles+"  coder: {cli: {preset: codex, program: sh, preset_args: [stand-in]}}")
	b.serve()
	b.set("web", "--usd", "5", "--label", "team=web")
	b.set("all", "--tokens", "100000")
	for role, advice := range map[string]string{"unpriced": "usd_per_mtok", "coder": "!usd_per_mtok"} {
		run := b.Submit("steps: [{id: a, role: "+role+", prompt: Go}]", "--label", "team=web")
		step := b.AwaitStep(run, "a", runs.Failed)
		expect.Has(t, step.Error, "no known price", "budget web", advice, "!limits.")
		expect.Equal(t, step.Attempts, 1)
	}
	expect.Equal(t, len(b.bill.Charges()), 0)
	b.Do(0, "watch", b.Submit("steps: [{id: a, role: unpriced, prompt: Go}]"))
}

func TestBudgetCommands(t *testing.T) {
	r := parallelRig(t)
	r.Do(0, "budget", "list", "--json").Prints("[]\n")
	r.Serve()
	set := func(status int, args string) *rig.Process {
		return r.Do(status, append([]string{"budget", "set"}, strings.Fields(args)...)...)
	}
	for args, why := range map[string]string{
		"web --per day": "give --usd or --tokens", "web --usd 0 --per day": "above 0", "web --usd -1 --per day": "above 0",
		"web --usd NaN --per day": "above 0", "web --tokens 1.5 --per day": "whole number", "web --usd 1": "give --per",
		"web --usd 1 --per hour": "day, week or month", "web --usd 1 --per day --zone Mars/Olympus": "Mars/Olympus",
		"web --usd 1 --per day --label team": "K=V", "web --usd 1 --per day --label a=b --all-runs": "not both", "a/b --usd 1 --per day": "name",
	} {
		set(2, args).Says(why)
	}
	r.Do(2, "budget", "remove", "web").Says("no budget")
	r.Do(0, "budget", "list").Says("No budgets")

	set(0, "web --usd 0.00002 --per week --zone Asia/Tokyo --label team=web").Shows("$0.00002 a week in Asia/Tokyo, for runs with team=web.")
	set(0, "web --usd 50 --tokens 9 --per day").Shows("is 9 tokens and $50.00 a day in Asia/Tokyo, for runs with team=web. It was $0.00002 a week")
	set(2, "web --usd 60 --per day").Says("give both")
	got := rig.JSON[runs.Budget](set(0, "web --usd 60 --tokens 0 --per month --zone UTC --all-runs --json"))
	expect.Equal(t, []any{got.USD, got.Tokens, len(got.Labels), got.Resets.UTC().Format("02 15:04")}, []any{60.0, int64(0), 0, "01 00:00"})
	r.Do(0, "budget", "list").Shows("web every run $60.00 month $0.00 $60.00")
	r.Do(0, "__complete", "budget", "remove", "w").Shows("web $60.00 a month")
	r.Do(0, "__complete", "budget", "set", "web", "--per", "").Shows("day week month")

	r.Env["ROSTRUM_TOKEN"] = newToken(r, "ci", "--scope", "read,submit")
	r.Do(0, "budget", "list").Shows("web")
	set(2, "web --usd 1000 --per day").Says("lacks the scope admin")
	r.Do(2, "budget", "remove", "web").Says("lacks the scope admin")
	delete(r.Env, "ROSTRUM_TOKEN")
	r.Do(0, "budget", "remove", "web", "--json").Prints(`{"removed":"web"}` + "\n")
	r.Do(0, "ledger", ledger.System).Shows("removed budget web")
}

func TestSalvageKeepsBudgetsAndWhatTheyCount(t *testing.T) {
	b := withBudgets(t, saysDone)
	server := b.serve()
	b.set("removed", "--tokens", "9000")
	b.set("lowered", "--tokens", "9000")
	b.Do(0, "watch", b.Submit("{labels: {team: web}, steps: ["+fanOf("WEB", 1)+"]}"))
	b.set("lost", "--tokens", "9000")
	b.Do(0, "watch", b.Submit("{labels: {team: web}, steps: ["+fanOf("WEB", 2)+"]}"))
	b.Do(0, "budget", "remove", "removed")
	b.set("lowered", "--tokens", "5000")
	b.set("later", "--usd", "7", "--label", "team=web")
	server.Kill()
	flipIn(t, lastBlock(filepath.Join(b.Data, "store"), "JOURNAL"), `"name":"lost`)
	b.Data = filepath.Join(b.Dir, "saved")
	b.Do(1, "salvage", "--to", b.Data).Shows(ledger.System+": its events after", "orchestrator budget list")
	b.Env["ROSTRUM_DATA"] = b.Data
	b.serve()
	var kept []string
	for _, each := range expect.Must(b.Client().Budgets(t.Context())) {
		kept = append(kept, fmt.Sprint(each.Name, " ", each.Tokens, each.USD))
		b.wantSpent(each.Name, "WEB")
	}
	expect.Equal(t, kept, []string{"later 0 7", "lowered 5000 0"})
}

func TestAnAgentGoesOnFromItsLastTurnAfterABudget(t *testing.T) {
	var turns []modeltest.Reply
	for i := range 8 {
		turns = append(turns, modeltest.Call("look", map[string]int{"at": i}))
	}
	b := withBudgets(t, modeltest.Turns(append(turns, modeltest.Say("Done"))...))
	server := b.serve()
	b.set("all", "--tokens", "1000")
	run := b.Submit("steps: [{id: a, prompt: Go, retries: 0}]")
	b.waitsAt(run, "all")
	if tokens, whole := b.billed(""); tokens > 1000 || whole < 2 {
		t.Errorf("%d turns were made, for %d tokens", whole, tokens)
	}
	// The raise is made with no server, so the next must find out for itself that the call fits.
	server.Kill()
	b.set("all", "--tokens", "100000")
	b.serve()
	b.Do(0, "watch", run)
	_, whole := b.billed("")
	expect.Equal(t, whole, len(turns)+1)
	b.wantSpent("all", "")
}
