package e2e

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// withScript serves role own, whose scripts reach model m through the gateway.
func withScript(t *testing.T, script string) *budgeted {
	_, err := exec.LookPath("curl")
	optional.Need(t, "curl", err)
	b := withBudgets(t, saysDone)
	b.Write("roles.yaml", budgetRoles+"  own: {shell: {}, models: [m]}")
	b.Write("script", script)
	b.serve()
	return b
}

func TestAProgramIsStoppedAtABudgetAndGivenItsRepliesAfterIt(t *testing.T) {
	b := withScript(t, "for turn in 1 2 3 4 5 6; do "+chatByCurl+" || echo $turn >>refused; done")
	b.set("all", "--tokens", "400")
	run := b.Submit("steps: [{id: a, role: own, run: . ./script, retries: 0}]")
	b.waitsAt(run, "all")
	if tokens, whole := b.billed("Hi"); tokens > 400 || whole < 2 {
		t.Errorf("%d replies came, for %d tokens", whole, tokens)
	}
	b.set("all", "--tokens", "10000")
	b.Do(0, "watch", run)
	_, whole := b.billed("Hi")
	expect.Equal(t, []any{whole, b.Read("refused")}, []any{6, ""})
	b.wantSpent("all", "Hi")
}

func TestAWorkerIsStoppedAtABudget(t *testing.T) {
	b := withBudgets(t, saysDone)
	withWorker(t, b.Rig, oneModel, "models: [m]")
	b.serve()
	b.set("all", "--tokens", "1")
	run := b.Submit(evaluates("chat()"))
	b.waitsAt(run, "all")
	expect.Equal(t, len(b.bill.Charges()), 0)
	b.Do(0, "budget", "remove", "all")
	b.Do(0, "watch", run)
	b.Do(0, "output", run, "a").Prints("Done\n")
}

func TestAProgramThatMustNotRunTwiceNeedsApprovalAfterABudgetToo(t *testing.T) {
	b := withScript(t, "echo started >>starts; "+chatByCurl)
	b.set("all", "--tokens", "1")
	run := b.Submit("steps: [{id: a, role: own, run: . ./script, on_lost: ask}]")
	question := b.AwaitQuestion(run)
	expect.Has(t, question.Text, "budget all")
	// The approval is not used up on a start that would be stopped at the same call.
	b.Do(0, "approve", question.ID)
	b.waitsAt(run, "all")
	expect.Equal(t, b.Read("starts"), "started\n")
	b.set("all", "--tokens", "10000")
	b.Do(0, "watch", run)
	expect.Equal(t, b.Read("starts"), "started\nstarted\n")
}

// leave raises budget all until so many tokens are left, as they are at the start of a period.
func (b *budgeted) leave(tokens int64) {
	b.set("all", "--tokens", fmt.Sprint(b.budget("all").Spent.Tokens+tokens))
}

// waitsAfter waits for the run's step to wait at budget all, after its attempt of that number.
func (b *budgeted) waitsAfter(run string, attempts int) {
	b.t.Helper()
	b.Until(fmt.Sprint("the end of attempt ", attempts), func() bool { return b.waitsAt(run, "all").Attempts >= attempts })
}

func TestAProgramThatNeverRepeatsItselfDoesNotSpendEveryPeriod(t *testing.T) {
	stamped := strings.Replace(chatByCurl, `"Hi"`, `"Hi '$ROSTRUM_ATTEMPT'"`, 1)
	b := withScript(t, "for turn in 1 2 3 4 5 6; do "+stamped+"; done")
	// The room after two calls is too little for a third to begin.
	const period = 260
	b.set("all", "--tokens", fmt.Sprint(period))
	run := b.Submit("steps: [{id: a, role: own, run: . ./script, retries: 0}]")
	for attempt := 1; attempt < 3; attempt++ {
		b.waitsAfter(run, attempt)
		b.leave(period)
	}
	b.waitsAfter(run, 3)
	third, _ := b.billed("Hi 3")
	second, _ := b.billed("Hi 2")
	expect.Equal(t, []bool{second > 0, third > 0}, []bool{true, false})
	b.Do(0, "logs", run, "a").Shows("got no further than before")
	b.leave(10_000)
	b.Do(0, "watch", run)
}

// withCoder serves role coder, whose stand-in notes its share in the file shares, and ends with what result prints.
func withCoder(t *testing.T, result string) *budgeted {
	b := withBudgets(t, saysDone)
	b.Write("stand-in", `cat >/dev/null; share=$(echo "$*" | sed 's/.*--max-budget-usd //'); echo $share >>shares
		gives_up() { echo '{"type":"result","subtype":"error_max_budget_usd","is_error":true,"total_cost_usd":'$1'}'; exit 1; }
		[ -e enough ] || `+result+`
		echo '{"type":"result","subtype":"success","result":"fixed","total_cost_usd":0.25}'`)
	b.Write("roles.yaml", budgetRoles+"  coder: {cli: {preset: claude, program: sh, preset_args: [stand-in]}}")
	b.serve()
	return b
}

const codersPlan = "steps: [{id: a, role: coder, prompt: Go, retries: 0}]"

func TestACodingCLIWaitsForAShareThatItCanWorkWith(t *testing.T) {
	b := withCoder(t, "gives_up 0")
	b.set("all", "--usd", "0.25")
	run := b.Submit(codersPlan)
	expect.Has(t, b.waitsAt(run, "all").WaitingFor, "!limits.usd")
	b.Write("enough", "")
	b.set("all", "--usd", "0.5")
	b.Do(0, "watch", run)
	expect.Equal(t, b.Read("shares"), "0.25\n0.5\n")
	expect.Equal(t, b.budget("all").Spent, runs.Amount{USD: 0.25})
	expect.Equal(t, len(b.Events(run, ledger.RunPaused)), 0)
}

func TestACodingCLIThatIsLargerThanABudgetDoesNotSpendEveryPeriod(t *testing.T) {
	b := withCoder(t, "gives_up $share")
	b.set("all", "--usd", "0.5")
	run := b.Submit(codersPlan)
	for starts, usd := range []string{"1", "1.5", "2"} {
		b.AwaitLines("shares", starts+1)
		b.waitsAt(run, "all")
		b.set("all", "--usd", usd)
	}
	b.Do(0, "watch", b.Submit("steps: [{id: a, run: 'true'}]"))
	b.waitsAt(run, "all")
	b.Write("enough", "")
	b.set("all", "--usd", "3")
	b.Do(0, "watch", run)
	expect.Equal(t, b.Read("shares"), "0.5\n0.5\n0.5\n1.5\n")
}
