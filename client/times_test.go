package client_test

import (
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
)

func TestTimes(t *testing.T) {
	t.Parallel()
	c, plan := start(t).Client, []byte("on: {schedule: {every: 1h}}\nsteps: []")
	after := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	expect.Equal(t, expect.Must(c.Times(t.Context(), plan, after, 2)), []time.Time{after.Add(time.Hour), after.Add(2 * time.Hour)})
	expect.Equal(t, expect.Must(c.Times(t.Context(), []byte("steps: []"), after, 2)), []time.Time{})
	_, err := c.Times(t.Context(), plan, after, 0)
	expect.Error(t, err, "count must be from 1")
}
