package bus_test

import (
	"fmt"

	"example.com/rostrum/bus"
)

// These are the permissions to give a NATS user whose executors serve one role.
func ExampleNamespace_ExecutorSubjects() {
	publish, subscribe := bus.Namespace("prod").ExecutorSubjects("writer")
	for _, subject := range publish {
		fmt.Println("publish", subject)
	}
	for _, subject := range subscribe {
		fmt.Println("subscribe", subject)
	}
	// Output:
	// publish rostrum.prod.call.writer.*.*
	// publish $JS.API.CONSUMER.INFO.ROSTRUM_prod_WORK.writer
	// publish $JS.API.CONSUMER.MSG.NEXT.ROSTRUM_prod_WORK.writer
	// publish $JS.ACK.ROSTRUM_prod_WORK.writer.*.*.*.*.*
	// publish $JS.ACK.*.*.ROSTRUM_prod_WORK.writer.*.*.*.*.>
	// subscribe rostrum.prod.hello
	// subscribe rostrum.prod.inbox.writer.>
	// subscribe rostrum.prod.nudge.writer.*
}
