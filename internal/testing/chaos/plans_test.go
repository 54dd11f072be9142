//go:build chaos

package chaos

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The scripts append to this file in the executors' working directory. Each
// line is one short write, so lines don't mix.
const effectsFile = "effects.log"

// The plans' scripts are made of these words. EFFECT makes up a token, and logs
// it before anything else happens; OUTPUT prints it, padded to be large if need
// be. HANG would outlast the test, as a child of the script, unless it is killed.
var words = strings.NewReplacer(
	"EFFECT", `token=$(od -An -N8 -tx8 /dev/urandom); token=${token##* }; `+
		`echo "$ROSTRUM_RUN $ROSTRUM_STEP${REVIEW:+/$REVIEW} $ROSTRUM_ATTEMPT $ROSTRUM_ROUND $ROSTRUM_KEY $token ${PAD:-0} ${SAW:--}" >>`+effectsFile,
	"OUTPUT", `printf %s "$token"; [ -z "$PAD" ] || head -c "$PAD" /dev/zero | tr '\0' x`,
	"HANG", `{ sleep 1800 & wait; }`,
)

// effect is a line of the log: one start of a script.
type effect struct {
	attemptID
	round, key, token string
	pad               int
	// saw is the output of the step before, or the answer to a question, or "-".
	saw string
}

type attemptID struct {
	run, task string
	attempt   int
}

func parseEffect(line string) (e effect, err error) {
	_, err = fmt.Sscanln(line, &e.run, &e.task, &e.attempt, &e.round, &e.key, &e.token, &e.pad, &e.saw)
	return e, err
}

func (e effect) output() string { return strconv.Quote(e.token + strings.Repeat("x", e.pad)) }

// script finds the rest of a line that holds a script, to put it in a block where YAML leaves it alone.
var script = regexp.MustCompile(`(?m)^( *)run: (.*)$`)

func planOf(name, steps string) []byte {
	return []byte("name: " + name + "\nsteps:" + words.Replace(script.ReplaceAllString(steps, "${1}run: |\n$1  $2")) + "\n")
}

// The names that the load and the audit treat specially.
const (
	cancelledPlan = "cancelled"
	doomedStep    = "doomed"
)

var planNames = []string{"chain", "fan-out", "retries", "failure", "review", "people", "once", "large", cancelledPlan}

// In every plan, a step with SAW is given the output of its one need.
var plans = map[string]string{
	"chain": `
  - id: a
    run: EFFECT; sleep 0.2; OUTPUT
  - id: b
    env: {SAW: "${{ steps.a.output }}"}
    run: EFFECT; OUTPUT
  - id: c
    env: {SAW: "${{ steps.b.output }}"}
    run: EFFECT; sleep 1; OUTPUT
  - id: d
    env: {SAW: "${{ steps.c.output }}"}
    run: EFFECT; OUTPUT`,
	"fan-out": `
  - id: first
    run: EFFECT; OUTPUT
  - id: each
    for_each: [1, 2, 3, 4, 5, 6]
    parallel: 3
    env: {SAW: "${{ steps.first.output }}"}
    run: EFFECT; sleep 0.5; OUTPUT
  - id: last
    needs: each
    run: EFFECT; OUTPUT`,
	"retries": `
  - id: flaky
    retries: 2
    backoff: {initial: 200ms, max: 1s}
    run: EFFECT; sleep 0.2; [ "$ROSTRUM_ATTEMPT" -ge 3 ]; OUTPUT
  - id: slow
    retries: 5
    timeout: 2s
    backoff: {initial: 100ms, max: 1s}
    run: EFFECT; [ "$ROSTRUM_ATTEMPT" -ge 2 ] || HANG; OUTPUT`,
	"failure": `
  - id: doomed
    retries: 1
    backoff: {initial: 200ms, max: 1s}
    run: EFFECT; sleep 0.3; exit 7
  - id: blocked
    needs: doomed
    run: EFFECT; OUTPUT
  - id: tidy
    needs: doomed
    always: true
    run: EFFECT; OUTPUT`,
	"review": `
  - id: draft
    run: EFFECT; sleep 0.3; OUTPUT
    reviews:
      - id: check
        env: {REVIEW: check}
        run: EFFECT; sleep 0.3; [ "$ROSTRUM_ROUND" -ge 2 ]
      - id: editor
        needs: check
        ask: Will it do?
  - id: publish
    env: {SAW: "${{ steps.draft.output }}"}
    run: EFFECT; OUTPUT`,
	"people": `
  - id: name
    ask: Which name?
  - id: curious
    env: {SAW: "${{ steps.name.output }}"}
    run: EFFECT; if grep -q '"answers"'; then OUTPUT; else echo '{"ask":"Sure?"}' >"$ROSTRUM_RESULT"; fi
  - id: gate
    needs: curious
    ask: Go ahead?
    approval: true
  - id: after
    needs: gate
    run: EFFECT; sleep 0.5; OUTPUT`,
	"once": `
  - id: charge
    on_lost: fail
    run: EFFECT; sleep 2; OUTPUT
  - id: deploy
    on_lost: ask
    run: EFFECT; sleep 2; OUTPUT`,
	"large": `
  - id: blob
    env: {PAD: "100000"}
    run: EFFECT; sleep 0.3; OUTPUT
  - id: pieces
    needs: blob
    env: {PAD: "1200000"}
    run: EFFECT; sleep 0.3; OUTPUT
  - id: reader
    needs: pieces
    run: EFFECT; [ "$(wc -c)" -gt 1200000 ]; sleep 0.5; OUTPUT`,
	cancelledPlan: `
  - id: quick
    run: EFFECT; OUTPUT
  - id: endless
    run: EFFECT; HANG
  - id: never
    needs: endless
    run: EFFECT; OUTPUT`,
}
