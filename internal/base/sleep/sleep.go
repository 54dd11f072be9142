// Package sleep is a sleep that a context can cut short.
package sleep

import (
	"context"
	"time"
)

// For reports whether all of d passed before ctx ended.
func For(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
