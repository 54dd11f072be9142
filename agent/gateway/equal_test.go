package gateway

import (
	"context"
	"encoding/json"
	"net"
	"testing"
	"testing/synctest"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
)

func TestABurstIsReplayedByItsConnectionsHoweverItArrives(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		task := new(executor.Task[json.RawMessage])
		for i, o := range []order{{1, 1, 12, 1}, {1, 4, 10, 4}, {1, 1, 13, 2}, {1, 1, 11, 3}} {
			task.Checkpoints = append(task.Checkpoints, jsonv.Must(recording{Request: "vote", order: o, Body: []byte{"bdca"[i]}}))
		}
		a := expect.Must(New(new(net.TCPAddr), nil, nil)).Open(context.Background(), task, nil)
		replies := make([]chan *reply, 3)
		for _, connection := range []int{2, 0, 1} {
			replies[connection] = make(chan *reply, 1)
			go func() { replies[connection] <- a.find(&asking{key: "vote", order: order{Connection: connection}}) }()
			synctest.Wait()
		}
		got := ""
		for _, r := range replies {
			got += string((<-r).recording.Body)
		}
		expect.Equal(t, got+string(a.find(&asking{key: "vote"}).recording.Body), "abcd")
		expect.NoError(t, a.Close(nil))
	})
}
