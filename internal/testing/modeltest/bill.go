package modeltest

import (
	"slices"
	"sync"
)

const bytesPerToken = 4

// Bill is a provider's own record of what it charged. Its zero value is ready for use.
type Bill struct {
	mu      sync.Mutex
	charges []Charge
}

// Charge is the usage of one reply.
type Charge struct {
	Request                   Request
	InputTokens, OutputTokens int
	// CutOff is set if the reply stopped at the request's limit.
	CutOff bool
}

// Meter follows script, and charges for each [Turn] that it returns, whether or not the caller is still there.
// The input is the request's Tokens. A turn whose OutputTokens pass the request's Limit is cut off there.
func (b *Bill) Meter(script Script) Script {
	return func(r Request) Reply {
		reply := script(r)
		if reply.turn == nil {
			return reply
		}
		turn := *reply.turn
		turn.InputTokens, reply.turn = r.Tokens, &turn
		cutOff := r.Limit > 0 && turn.output() > r.Limit
		if cutOff {
			turn.OutputTokens, turn.Finish, turn.Text, turn.Calls = r.Limit, "length", halves(turn.Text)[0], nil
		}
		b.mu.Lock()
		defer b.mu.Unlock()
		b.charges = append(b.charges, Charge{r, turn.input(), turn.output(), cutOff})
		return reply
	}
}

// Charges returns the charges so far, oldest first.
func (b *Bill) Charges() []Charge {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.charges)
}

// Tokens is the total so far, of input and output.
func (b *Bill) Tokens() (total int) {
	for _, c := range b.Charges() {
		total += c.InputTokens + c.OutputTokens
	}
	return total
}
