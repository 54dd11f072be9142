package client

import (
	"context"
	"net/http"
	"time"

	"example.com/rostrum/runs"
)

// Times lists, in UTC, the first count instants after a time at which a plan's schedules would fire. It stores nothing.
func (c *Client) Times(ctx context.Context, plan []byte, after time.Time, count int) ([]time.Time, error) {
	source, err := asUTF8(plan)
	if err != nil {
		return nil, err
	}
	return call[[]time.Time](ctx, c, http.MethodPost, "/v1/times", nil, map[string]any{"plan": runs.Source(source), "from": after, "count": count})
}
