package modelwire

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/base/jsonv"
)

// leastLimit is as far as a limit is lowered for a server. With less, the conversation had better be shortened.
const leastLimit = 1000

// limit is the limit on one call's reply. A run's cap relies on it, so it is never
// dropped, nor raised past the API's smallest, for which every call reserves.
type limit struct {
	// tokens is 0 if there is none. first is what it was before any refusal.
	tokens, first int
	// fields are the API's names for it, of which the first is in use.
	fields []string
	// flexible says that the caller chose it, not the model's user, and can't know what the server allows.
	flexible         bool
	lowered, renamed bool
	// fixed says that it is a program's own, which hears of any refusal itself.
	fixed bool
	// maximum says that tokens is as much as the model ever writes.
	maximum bool
	// unaffordable is the refusal that lowered it to what the account can pay for.
	unaffordable *agent.CallError
}

func (e *Endpoint) newLimit(req agent.Request, x Exchange) *limit {
	e.mu.Lock()
	defer e.mu.Unlock()
	l := &limit{tokens: e.MaxTokens, fields: x.LimitFields}
	if req.MaxTokens > 0 && (l.tokens == 0 || req.MaxTokens < l.tokens) {
		l.tokens, l.flexible = req.MaxTokens, true
	}
	if l.tokens > 0 {
		l.tokens = max(min(l.tokens, cmp.Or(e.maximum, l.tokens)), x.SmallestLimit)
	}
	l.first = l.tokens
	if e.renamed {
		l.fields = l.fields[1:]
	}
	return l
}

// restore takes back a lowering, once the refusals have turned out to have another cause.
func (l *limit) restore() {
	if l.lowered {
		l.tokens, l.lowered, l.maximum, l.unaffordable = l.first, false, false, nil
	}
}

// noteLimit remembers what a call that succeeded has shown of the server.
func (e *Endpoint) noteLimit(l *limit) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.renamed = e.renamed || l.renamed
	if l.maximum {
		e.maximum = l.tokens
	}
}

// set changes body, but nothing within it, which may be shared.
func (l *limit) set(body map[string]any) {
	if l.tokens == 0 {
		return
	}
	body[l.fields[0]] = l.tokens
	// Anthropic's budget for thinking must be under the limit, and no less than 1,024.
	const leastBudget = 1024
	var thinking struct {
		Budget int `json:"budget_tokens"`
	}
	switch {
	case Decode(jsonv.Must(body["thinking"]), &thinking) != nil, thinking.Budget < l.tokens:
	case l.tokens > leastBudget:
		body["thinking"] = merge(body["thinking"], map[string]any{"budget_tokens": max(l.tokens/2, leastBudget)})
	default:
		delete(body, "thinking")
	}
}

var (
	namesLimit = regexp.MustCompile(`max(imum)?[_ ]?(completion|output|new)?[_ ]?tokens`)
	// namesMaximum finds a model's maximum in the refusal of a limit.
	namesMaximum = regexp.MustCompile(`(?:\d > |<= ?|at most |less than or equal to |\[\d+, ?|output tokens \(|model limit of |limited to |inclusive\) to )\W?(\d+)`)
	affordable   = regexp.MustCompile(`can only afford (\d+)`)
	// Each of these says by how much a request and its limit are too large together.
	allowedAndAsked = regexp.MustCompile(`(?:context length is|context length of|limit:?) (\d+).*?(?:requested:?|requested about|total of) (\d+)(?: tokens|[.,)]|$)`)
	sumOverWindow   = regexp.MustCompile(`(\d+) \+ (\d+) > (\d+)`)
	overDifference  = regexp.MustCompile(`(\d+) > (\d+) - (\d+)`)
)

// adapt changes the limit if the refusal may be about it, and reports whether it did.
func (l *limit) adapt(failure *agent.CallError) bool {
	text := strings.ToLower(failure.Message)
	named := namesLimit.MatchString(text)
	room := l.tokens / 2
	switch {
	case l.tokens == 0, l.fixed, failure.Botched:
		return false
	case failure.Quota:
		n := numbers(affordable, text)
		if n == nil || !l.flexible {
			return false
		}
		room, l.unaffordable = n[0], failure
	case failure.TooLong:
		if !l.flexible || blamesOnlyInput(failure) {
			return false
		}
		if over := excess(text); over > 0 {
			room = l.tokens - over
		} else if l.tokens > leastLimit {
			room = max(room, leastLimit)
		}
		// A call that takes all of a minute's tokens would have to wait for every other to be a minute old.
		if mentions(text, "per min") && room > leastLimit {
			room = max(room/2, leastLimit)
		}
	case failure.Status == http.StatusTooManyRequests:
		// Azure counts the limit towards a minute's tokens, and doesn't say when that alone passes them.
		// The rate may just be used up, so the limit stays ample.
		if !l.flexible || !mentions(text, "token rate limit") || room < 4*leastLimit {
			return false
		}
	case strings.Contains(text, l.fields[0]) && refusesName(text):
		if len(l.fields) == 1 {
			return false
		}
		l.fields, l.renamed = l.fields[1:], true
		return true
	default:
		n := numbers(namesMaximum, text)
		if n != nil && strings.Contains(text, "(exclusive)") {
			n[0]--
		}
		if named && n != nil && n[0] > 0 && n[0] < l.tokens && !l.maximum {
			l.tokens, l.maximum = n[0], true
			return true
		}
		// Z.ai and Gemini may not say which parameter is wrong.
		if !l.flexible || !named && !mentions(text, "invalid api parameter", "contains an invalid argument") {
			return false
		}
		// A success may be no doing of the lower limit, so only a lasting refusal that names it is remembered.
		room, l.maximum = max(room, leastLimit), named && !failure.Transient
	}
	// A server's own figure that didn't do once can't be trusted to bring an end soon.
	if l.lowered && room > leastLimit {
		room = max(min(room, l.tokens/2), leastLimit)
	}
	if room < leastLimit || room >= l.tokens {
		return false
	}
	l.maximum = l.maximum && !failure.TooLong && !failure.Quota && failure.Status != http.StatusTooManyRequests
	l.tokens, l.lowered = room, true
	return true
}

// refusesName is strict, since a server that merely ignores the other name would apply no limit.
func refusesName(text string) bool {
	return mentions(text, "unsupported parameter", "is not supported", "unrecognized", "unknown parameter", "unknown field", "unknown name",
		"not permitted", "extra_forbidden", "use 'max_", "use max_", "use `max_")
}

func blamesOnlyInput(failure *agent.CallError) bool {
	return failure.Status == http.StatusRequestEntityTooLarge && !mentions(failure.Message, "token") || mentions(failure.Message,
		"prompt is too long", "input is too long", "input length should", "input token count", "prompt token count", "prompt length",
		"messages resulted in", "available context size", "your input exceeds", "input tokens per min", "input_token_count", "no user query")
}

// excess is by how many tokens the server found the request too large, or no more than 0 if it doesn't say.
func excess(text string) int {
	if n := numbers(sumOverWindow, text); n != nil {
		return n[0] + n[1] - n[2]
	}
	if n := numbers(overDifference, text); n != nil {
		return n[0] + n[2] - n[1]
	}
	if n := numbers(allowedAndAsked, text); n != nil {
		return n[1] - n[0]
	}
	return 0
}

// numbers returns the pattern's groups, or nil if it doesn't match.
func numbers(pattern *regexp.Regexp, text string) (found []int) {
	for i, group := range pattern.FindStringSubmatch(text) {
		if i > 0 {
			n, _ := strconv.ParseInt(group, 10, 30) // one too large becomes the largest, and sums still fit an int
			found = append(found, int(n))
		}
	}
	return found
}
