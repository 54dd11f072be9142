package natsbus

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
