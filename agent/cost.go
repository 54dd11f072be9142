package agent

import (
	"cmp"
	"errors"
	"math"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/ledger"
)

const (
	// Under a run's limit every reply needs one of its own. For a model that has none, a call asks
	// for usualReply, which few replies pass, and only after one that does for up to longestReply.
	usualReply   = 32_000
	longestReply = 1_024_000
	// A call is worth making if its reply may be a sixteenth of its input, within these bounds.
	leastUsefulReply, usefulReply = 16, 1024
	// fastestWriting is more tokens a second than models write whose reasoning is billed and not sent.
	fastestWriting = 1000
	// smallestLimit is what Responses is sent for any lower limit, so no call reserves less for its reply.
	smallestLimit = 16
)

// countedTurn is what the provider made of the last turn's request.
type countedTurn struct {
	shrunk              shrinking
	bytes, guess, count int
}

// callCost is one call's account, from its estimate to what it spent.
type callCost struct {
	route *route
	// guess is the input by mostTokens alone, and input the same after what the provider has counted.
	guess, input int
	// These are limits on the reply, as in bus.Estimate.
	least, enough, most int
	// final says that no later call would ask for more than most.
	final bool
	// replies is how many the call asks for, each of which may reach the limit.
	replies int

	executor.Reservation
	// limit is what the reservation leaves for the reply, or 0 if the run has no limit that applies.
	limit int
	began time.Time
}

// cost begins the account of a call. cutAt is the limit that its last reply ran into, if any.
func (r *route) cost(req Request, shrunk shrinking, turn bool, cutAt int) *callCost {
	c := &callCost{route: r, guess: r.mostTokens(req), replies: 1}
	c.input = c.guess
	switch last := r.lastTurn; {
	case last.count > last.guess:
		c.input = int(math.Ceil(float64(c.guess) * float64(last.count) / float64(last.guess)))
	case turn && last.shrunk == shrunk && c.guess >= last.guess:
		c.input -= last.guess - last.count // only what has been added is a guess
	}
	own := cmp.Or(req.MaxTokens, r.ReplyTokens)
	c.enough, c.most, c.final = cmp.Or(own, usualReply), cmp.Or(own, usualReply), own > 0
	if own == 0 && cutAt >= usualReply {
		c.enough, c.most, c.final = min(4*cutAt, longestReply), longestReply, true
	}
	c.least = min(max(min(c.input/16, usefulReply), leastUsefulReply, cutAt+1), c.most)
	return c
}

// prices are the most that a token may cost. Input may be written to a cache, and is never counted on to be in one.
func (c *callCost) prices() (input, output float64) {
	if p := c.route.priceAt(int64(c.input)); p != nil {
		return max(p.Input, p.CacheWrite, p.CacheRead) / 1e6, p.Output / 1e6
	}
	return 0, 0
}

func (c *callCost) with(reply int) ledger.Amount {
	input, output := c.prices()
	reply *= c.replies
	return ledger.Amount{Tokens: int64(c.input + reply), USD: float64(c.input)*input + float64(reply)*output}
}

func (c *callCost) estimate() bus.Estimate {
	with := func(limit int) ledger.Amount { return c.with(max(limit, smallestLimit)) }
	return bus.Estimate{Least: with(c.least), Enough: with(c.enough), Most: with(c.most)}
}

// replyLimit returns the limit that keeps the call within its reservation, or own if it has none.
func (c *callCost) replyLimit(own int) int {
	if c.Allowance == (executor.Allowance{}) {
		return own
	}
	limit := float64(c.most)
	if c.Tokens > 0 {
		limit = min(limit, (float64(c.Tokens)-float64(c.input))/float64(c.replies))
	}
	if input, output := c.prices(); c.USD > 0 && output > 0 {
		limit = min(limit, (c.USD-float64(c.input)*input)/output/float64(c.replies)+1e-6) // which makes up for rounding
	}
	c.limit = max(int(limit), 1)
	return c.limit
}

// cutShort reports whether a reply ended only because of the run's limits. One that stopped
// well before its limit met one of the server's, such as the end of the window.
func (c *callCost) cutShort(reply Reply) bool {
	lowered := c.limit > 0 && (c.limit < c.most || !c.final)
	return lowered && reply.Stop == CutOff && (reply.OutputTokens == 0 || reply.OutputTokens >= int64(c.limit)*9/10)
}

// spent is the provider's count or, with a note for the log, what stands in for that. received is the size
// of what came, and stopped says that the attempt was. A call that was refused has spent nothing.
func (c *callCost) spent(reply Reply, failure error, received int, stopped bool) (_ ledger.Usage, note string) {
	counted := reply.InputTokens > 0 || reply.OutputTokens > 0
	callError, _ := errors.AsType[*CallError](failure)
	answered, unfinished := callError != nil && callError.Status != 0, callError != nil && callError.Unfinished
	most := int64(c.limit * c.replies)
	switch {
	case failure == nil && !counted && c.limit > 0:
		note = "gave no count of tokens: an estimate counts towards the run's limit"
		reply.InputTokens = int64(c.input)
		reply.OutputTokens = min(int64(c.route.mostTokensIn([]Message{{Text: reply.Text, Calls: reply.Calls, Native: reply.Native}})*c.replies), most)
	case failure == nil:
	case c.limit > 0 && unfinished && !stopped && reply.OutputTokens > 1: // an opening event counts one
		note = "broke off: as much as it can have written by then counts towards the run's limit"
		unseen := int64(time.Since(c.began).Seconds() * fastestWriting)
		reply.InputTokens, reply.OutputTokens = cmp.Or(reply.InputTokens, int64(c.input)), min(reply.OutputTokens+unseen*int64(c.replies), most)
	case c.limit > 0 && (unfinished || stopped && !answered):
		note = "gave no final count: all that was reserved for it counts towards the run's limit"
		reply.InputTokens, reply.OutputTokens = cmp.Or(reply.InputTokens, int64(c.input)), most
	case received > 0 || reply.OutputTokens > 0 && reply.InputTokens == 0:
		// Some providers count the input first, and the output only at the end.
		note = "broke off: its tokens are an estimate"
		reply.InputTokens = cmp.Or(reply.InputTokens, int64(c.input))
		reply.OutputTokens = max(reply.OutputTokens, int64(received/bytesPerToken))
		if c.limit > 0 {
			reply.OutputTokens = min(reply.OutputTokens, most)
		}
	}
	return c.route.usage(reply), note
}

func (r *route) priceAt(input int64) *Price {
	if r.LongPrice != nil && input > int64(r.LongTokens) {
		return r.LongPrice
	}
	return r.Price
}

func (r *route) usage(reply Reply) ledger.Usage {
	used := ledger.Usage{InputTokens: max(reply.InputTokens, 0), OutputTokens: max(reply.OutputTokens, 0)}
	p := r.priceAt(used.InputTokens)
	// A reply with no count cost something unknown, which isn't nothing.
	used.Unpriced = p == nil || used == (ledger.Usage{})
	if used.Unpriced {
		return used
	}
	read := min(max(reply.CacheReadTokens, 0), used.InputTokens)
	written := min(max(reply.CacheWriteTokens, 0), used.InputTokens-read)
	used.USD = (float64(used.InputTokens-read-written)*p.Input + float64(used.OutputTokens)*p.Output +
		float64(read)*cmp.Or(p.CacheRead, p.Input) + float64(written)*cmp.Or(p.CacheWrite, p.Input)) / 1e6
	return used
}
