package natsbus

import (
	"cmp"
	"strings"
)

// Namespace keeps one installation's subjects and streams apart from others on
// the same cluster. The zero value is the namespace "default".
type Namespace string

func (ns Namespace) String() string { return cmp.Or(string(ns), "default") }

// Subject joins tokens under the namespace's prefix.
func (ns Namespace) Subject(tokens ...string) string {
	return "rostrum." + ns.String() + "." + strings.Join(tokens, ".")
}

// Stream is what the server calls the namespace's stream of that name.
func (ns Namespace) Stream(name string) string { return "ROSTRUM_" + ns.String() + "_" + name }

func (ns Namespace) owns(stream string) bool { return strings.HasPrefix(stream, ns.Stream("")) }

// OwnerInbox is where replies to orchestrators go, in either account.
func (ns Namespace) OwnerInbox() string { return ns.Subject("owner") }

// The first token of each subject in the executors' account.
const (
	workToken  = "work"  // work.ROLE.RUN.TASK: assignments
	callToken  = "call"  // call.ROLE.EXECUTOR.OP: claims, heartbeats and reports
	inboxToken = "inbox" // inbox.ROLE.…: replies to executors
	nudgeToken = "nudge" // nudge.ROLE.EXECUTOR: send a heartbeat now
	helloToken = "hello" // an orchestrator has taken over
)

// ExecutorSubjects lists all that an executor of the given roles must be allowed
// to publish and subscribe to. The role "*" stands for any.
func (ns Namespace) ExecutorSubjects(roles ...string) (publish, subscribe []string) {
	work := ns.Stream(workStream)
	subscribe = []string{ns.Subject(helloToken)}
	for _, role := range roles {
		publish = append(publish,
			ns.Subject(callToken, role, "*", "*"),
			"$JS.API.CONSUMER.INFO."+work+"."+role,
			"$JS.API.CONSUMER.MSG.NEXT."+work+"."+role,
			// The short and long forms of an acknowledgement. It can ask for the next
			// message, so neither may be loose enough to fit another role's other form.
			"$JS.ACK."+work+"."+role+".*.*.*.*.*",
			"$JS.ACK.*.*."+work+"."+role+".*.*.*.*.>",
		)
		subscribe = append(subscribe, ns.Subject(inboxToken, role, ">"), ns.Subject(nudgeToken, role, "*"))
	}
	return publish, subscribe
}
