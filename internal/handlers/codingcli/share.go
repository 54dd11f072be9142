package codingcli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/handlers/prices"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// A program that uses up its share has to start a new conversation, and much of what it spent is lost. So it
// would rather wait than start on a small share, and the next one that it asks for is far larger.
var firstShare = ledger.Amount{Tokens: 250_000, USD: 0.5}

// ampleShare is more than most tasks use. A larger one would only hold up other calls, and count as spent if its attempt were lost.
var ampleShare = ledger.Amount{Tokens: 100_000_000, USD: 50}

const (
	// growth is how many times what it used a program asks for after it has run out.
	growth = 16
	// uselessPart is the part of that, as one in so many, below which another start is not worth making.
	uselessPart = 8
	// mostRunOuts is how often it may run out before it starts only on more than it has had. Otherwise
	// a task that is larger than a budget could spend all of that in every period, and never end.
	mostRunOuts = 3
)

// unlistedPrice is a dear model's. Under a cap in dollars, tokens whose price is unknown must not pass for free.
var unlistedPrice = prices.Entry{Input: 10, Output: 50, CacheRead: 1, CacheWrite: 12.5}

// checkpoint is recorded when a program stops short, since that is what keeps the workspace's files for the next attempt.
type checkpoint struct {
	// RanOutAt is what it had used, if it was its share that stopped it.
	RanOutAt ledger.Amount `json:"ran_out_at,omitzero"`
	// TooSmall is its share, in a unit in which no start on as little is to be made again.
	TooSmall ledger.Amount `json:"too_small,omitzero"`
	// BrokeOff says that it had been at work when its provider went away, and that no time was named.
	BrokeOff bool `json:"broke_off,omitempty"`
}

// mostBreaks bounds the starts that are paid for and lost to an outage, since the task itself may be what the provider fails at.
const mostBreaks = 10

func readCheckpoint(raw json.RawMessage) (c checkpoint) {
	_ = json.Unmarshal(raw, &c) // the last release's is a string
	return c
}

// count is of the checkpoints of which something holds.
func count(checkpoints []json.RawMessage, holds func(checkpoint) bool) (n int) {
	for _, raw := range checkpoints {
		if holds(readCheckpoint(raw)) {
			n++
		}
	}
	return n
}

func timesBrokenOff(checkpoints []json.RawMessage) int {
	return count(checkpoints, func(c checkpoint) bool { return c.BrokeOff })
}

// ranOut is the checkpoint of a program that has used up a share, which is given only in that unit.
func ranOut(earlier []json.RawMessage, used, share ledger.Amount) checkpoint {
	if count(earlier, func(c checkpoint) bool { return c.RanOutAt != ledger.Amount{} })+1 < mostRunOuts {
		return checkpoint{RanOutAt: used}
	}
	return checkpoint{RanOutAt: used, TooSmall: share}
}

func larger(a, b ledger.Amount) ledger.Amount {
	return ledger.Amount{Tokens: max(a.Tokens, b.Tokens), USD: max(a.USD, b.USD)}
}

// estimate is what to ask for, after the given checkpoints. With less than
// its Least left, the orchestrator pauses the run at a limit, and has the task wait at a budget.
func (p preset) estimate(checkpoints []json.RawMessage) bus.Estimate {
	var used, tooSmall ledger.Amount
	for _, raw := range checkpoints {
		c := readCheckpoint(raw)
		used, tooSmall = cmp.Or(c.RanOutAt, used), larger(tooSmall, c.TooSmall)
	}
	part := func(a ledger.Amount) ledger.Amount {
		return ledger.Amount{Tokens: a.Tokens / uselessPart, USD: a.USD / uselessPart}
	}
	had := larger(used, tooSmall)
	grown := ledger.Amount{Tokens: growth * had.Tokens, USD: growth * had.USD}
	cost := bus.Estimate{
		Least:  larger(part(used), tooSmall.Plus(part(tooSmall))),
		Enough: larger(firstShare, grown),
		Most:   larger(ampleShare, grown),
	}
	if own, _ := p.ownBudget(); own > 0 {
		cost.Least.USD, cost.Enough.USD, cost.Most.USD = min(cost.Least.USD, own), min(cost.Enough.USD, own), own
	}
	return cost
}

// reserve gets the program its share of the run's limits and budgets. Nothing closes the gate from here: a provider's
// limit holds up the role that met it, since another role of the same preset may have another model or account.
func (r *Runner) reserve(ctx context.Context, t *process.Task) (executor.Reservation, error) {
	share, err := t.Reserve(ctx, bus.Gate{Key: "cli/" + r.name, Name: r.name, Priced: r.preset.Priced}, r.preset.estimate(t.Checkpoints))
	switch {
	case err == nil && share.ClosedFor > 0:
		return share, executor.Defer(share.Why, share.ClosedFor)
	case err == nil, ctx.Err() != nil, r.preset.Priced, taskstate.Suspends(err):
		return share, err
	}
	// The lack of a price is all that a reservation is refused for, and a cli role can't take the advice to set one.
	return share, executor.Permanent(fmt.Errorf("%s reports no cost; %s", r.name, strings.Replace(err.Error(), wire.GivePrice, "", 1)))
}
