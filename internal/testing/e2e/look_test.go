package e2e

import (
	"os"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/runs"
)

const retriedAndReviewed = `
name: tides
steps:
  - {id: a, retries: 2, backoff: {initial: 1ms}, run: '[ $ROSTRUM_ATTEMPT = 2 ]'}
  - {id: ab, for_each: [1, 2], run: "true"}
  - id: end
    needs: [a, ab]
    max_reworks: 3
    run: echo $ROSTRUM_ATTEMPT
    reviews: [{id: twice, run: 'test -e "$HOME/seen" || { touch "$HOME/seen"; echo Again.; exit 1; }'}]
`

func TestLedgerIsToldAndFiltered(t *testing.T) {
	r := parallelRig(t)
	r.Do(0, "run", r.Write("plan.yaml", retriedAndReviewed))
	r.Do(0, "ledger", "@latest").Shows("A run of tides was submitted by admin", "a failed in attempt 1", "Review twice of end rejected the output: Again.")
	r.Do(0, "status", "@latest").Shows("RETRIES REWORKS QUESTIONS", "1/2 left", "2/3 left")

	all := strings.Count(r.Do(0, "ledger", "@latest", "--json").Stdout(), "\n")
	for flags, want := range map[string]int{
		"--step a --type step.started":        2,
		"--step ab --type step.started":       2,
		"--step ab[1],a --type step.started":  3,
		"--type attempt --type retry":         2,
		"--actor admin":                       1,
		"--actor local --type review.started": 2,
		"--since 1h --until 2999-01-01":       all,
		"--since 2d":                          all,
	} {
		p := r.Do(0, append([]string{"ledger", "@latest", "--json"}, strings.Fields(flags)...)...).Says("can't be verified")
		if got := strings.Count(p.Stdout(), "\n"); got != want {
			t.Errorf("%s keeps %d events, want %d", flags, got, want)
		}
	}
	r.Do(0, "ledger", "@latest", "--until", "1h").Says("No event matches")
	r.Do(2, "ledger", "@latest", "--since", "teatime").Says("--since takes a time")
	r.Do(2, "ledger", "@latest", "--type", "review,atempt").Says(`did you mean "attempt"?`)
	r.Do(0, "ledger", "@latest", "--step", "a,ende", "--actor", "locl").Says(`did you mean "end"?`, `did you mean "local"?`)
}

func TestStatusSaysWhatNeedsYouAndListWhatItCost(t *testing.T) {
	r := parallelRig(t)
	r.Serve("--role", "shell")
	id := r.Submit(`
steps:
  - id: spend
    run: |
      echo '{"output": "", "usage": {"usd": 0.25}}' >$ROSTRUM_RESULT
  - {id: outer, needs: spend, plan: {steps: [{id: inner, ask: Which one?}]}}`)
	question := r.AwaitQuestion(id).ID
	r.Do(0, "status", id).Says("Step inner needs you: Which one?", "orchestrator answer "+question+" VALUE")
	r.Do(0, "list").Shows("COST", "$0.2500")
}

func TestCompletion(t *testing.T) {
	r := parallelRig(t)
	offers := func(want string, args ...string) {
		t.Helper()
		var words []string
		for line := range strings.Lines(r.Do(0, append([]string{"__complete"}, args...)...).Stdout()) {
			if word, _, _ := strings.Cut(strings.TrimSpace(line), "\t"); word[0] != ':' {
				words = append(words, word)
			}
		}
		if got := strings.Join(words, " "); got != want {
			t.Errorf("%q offers %q, want %q", args, got, want)
		}
	}
	offers("", "status", "")
	offers("yaml yml json", "run", "")
	if _, err := os.Stat(r.Data); err == nil {
		t.Error("completion created the data folder")
	}
	r.Do(0, "run", r.Write("plan.yaml", retriedAndReviewed))
	offers(rig.JSON[runs.Run](r.Do(0, "status", "@latest", "--json")).ID, "watch", "")
	offers("a ab end", "logs", "@latest", "")
	offers("ab ab[0] ab[1]", "ledger", "@latest", "--step", "ab")
	offers("admin local", "ledger", "@latest", "--actor", "")
	offers("@latest", "prune", "other", "@")
	roles := r.Write("roles.yaml", "{roles: {builder: {shell: {}}}, models: {local: {api: openai, model: m}}}")
	offers("agent builder echo shell", "serve", "--roles", roles, "--role", "")
	offers("local", "draft", "goal", "--roles", roles, "--model", "")
	offers("text json", "serve", "--log-format", "")
	r.Serve()
	offers(r.AwaitQuestion(r.Submit(questionThenApproval)).ID, "answer", "")
	offers("", "approve", "")
}

func TestGraphLeavesOutImpliedEdges(t *testing.T) {
	r := parallelRig(t)
	plan := r.Write("plan.yaml", "steps: [{id: a, role: w}, {id: b, role: w, needs: [a]}, {id: c, role: w, needs: [a, b]}]")
	if text := r.Do(0, "graph", plan).Shows("s0 --> s1", "s1 --> s2").Stdout(); strings.Contains(text, "s0 --> s2") {
		t.Errorf("got:\n%s", text)
	}
}

func TestGraphKeepsIDsAsText(t *testing.T) {
	r := parallelRig(t)
	plan := r.Write("plan.yaml", `
steps:
  - {id: end, run: "true"}
  - {id: "a--x/__b__", ask: "Is ${{ steps.end.output }} right?"}
`)
	r.Do(0, "graph", plan).Shows("flowchart LR", `s0["end<br>shell"]`, `s1{{"a#45;#45;x#47;#95;#95;b#95;#95;<br>question"}}`, "s0 --> s1")
	r.Do(0, "graph", plan, "--format", "dot").Shows("digraph plan {", `s1 [label="a--x/__b__\nquestion", shape=hexagon];`, "s0 -> s1;")
	r.Do(2, "graph", plan, "--format", "png").Says("mermaid or dot")
}
