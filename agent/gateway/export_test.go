package gateway

import "testing"

// LimitReplies lowers the limit for a test that is not parallel. Under the race detector, reaching the real one takes a minute.
func LimitReplies(t *testing.T, bytes int) {
	usual := longestReply
	longestReply = bytes
	t.Cleanup(func() { longestReply = usual })
}
