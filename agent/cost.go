package agent

import (
	"cmp"
	"context"
	"errors"
	"math"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/ledger"
)

const (
	// Under a cap every reply needs a limit of its own. For a model that has none, a call asks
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

// callBasis is what a call's cost depends on, besides its request.
type callBasis struct {
	// cutAt is the limit that its last reply ran into, if any.
	cutAt int
	// turn says that it carries on the conversation of the last, which has been shrunk that far.
	turn   bool
	shrunk shrinking
	// metered is set for a program's own call.
	metered *MeteredCall
}

// callCost is one call's account, from its estimate to what it spent.
type callCost struct {
	callBasis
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
	// limit is what the reservation leaves for the reply, or 0 if no limit or budget applies.
	limit int
	began time.Time
}

// cost begins the account of a call.
func (r *route) cost(req Request, basis callBasis) *callCost {
	c := &callCost{callBasis: basis, route: r, guess: r.mostTokens(req), replies: 1}
	c.estimateInput()
	c.boundReply(cmp.Or(req.MaxTokens, r.ReplyTokens))
	return c
}

func (c *callCost) estimateInput() {
	c.input = c.guess
	last := c.route.lastTurn
	switch {
	case last.count > last.guess:
		c.input = int(math.Ceil(float64(c.guess) * float64(last.count) / float64(last.guess)))
	case c.turn && last.shrunk == c.shrunk && c.guess >= last.guess:
		c.input -= last.guess - last.count // only what has been added is a guess
	}
	if m := c.metered; m != nil {
		// What a short call was counted above its guess may be a prompt of the server's, which doesn't grow with the text.
		tokenAByte := max(c.guess, m.Bytes) + max(last.count-last.guess, 0)
		c.input = max(min(c.input, tokenAByte), m.Bytes/4) + m.Unseen
	}
}

// boundReply takes the limit that the request or its model has, or 0.
func (c *callCost) boundReply(own int) {
	c.enough, c.most, c.final = cmp.Or(own, usualReply), cmp.Or(own, usualReply), own > 0
	if own == 0 && c.cutAt >= usualReply {
		c.enough, c.most, c.final = min(4*c.cutAt, longestReply), longestReply, true
	}
	c.least = min(max(min(c.input/16, usefulReply), leastUsefulReply, c.cutAt+1), c.most)
	if m := c.metered; m != nil {
		c.least, c.replies = min(max(c.least, m.LeastReply+1), c.most), max(m.Replies, 1)
		// Frameworks ask for a model's longest reply, and waiting for room for that would leave a run one call wide.
		if c.cutAt < usualReply {
			c.enough = min(c.enough, max(usualReply, c.least))
		}
	}
}

// call makes one try.
func (c *callCost) call(ctx context.Context, req Request) (Reply, error) {
	if c.metered != nil {
		return c.metered.Send(ctx, req, c.limit > 0)
	}
	return c.route.Model.Call(ctx, req)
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

// cutShort reports whether a reply ended only because of a limit or a budget. One that stopped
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
		note = "gave no count of tokens: an estimate counts as spent"
		reply.InputTokens = int64(c.input)
		reply.OutputTokens = min(int64(c.route.mostTokensIn([]Message{{Text: reply.Text, Calls: reply.Calls, Native: reply.Native}})*c.replies), most)
	case failure == nil:
	case c.limit > 0 && unfinished && !stopped && reply.OutputTokens > 1: // an opening event counts one
		note = "broke off: as much as it can have written by then counts as spent"
		unseen := int64(time.Since(c.began).Seconds() * fastestWriting)
		reply.InputTokens, reply.OutputTokens = cmp.Or(reply.InputTokens, int64(c.input)), min(reply.OutputTokens+unseen*int64(c.replies), most)
	case c.limit > 0 && (unfinished || stopped && !answered):
		note = "gave no final count: all that was reserved for it counts as spent"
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
