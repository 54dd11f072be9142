// Package load describes work in terms that every system shares, and times it.
package load

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Payload is the result of every step.
var Payload = strings.Repeat("x", 100)

// Shape is a graph given as the widths of its layers. Each step needs the whole layer before its own.
type Shape []int

// Chain is n steps, one after another.
func Chain(n int) Shape { return slices.Repeat(Shape{1}, n) }

// Fan is n steps side by side, and one that joins them.
func Fan(n int) Shape { return Shape{n, 1} }

// Diamond is the small run: a step, two side by side, and a join.
func Diamond() Shape { return Shape{1, 2, 1} }

// Steps counts the steps.
func (s Shape) Steps() (n int) {
	for _, width := range s {
		n += width
	}
	return n
}

// Each calls f with 0 to n-1, width calls at a time, and stops at the first error.
func Each(ctx context.Context, n, width int, f func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	var next atomic.Int64
	for range width {
		group.Go(func() error {
			for i := int(next.Add(1)); i <= n; i = int(next.Add(1)) {
				if err := cmp.Or(ctx.Err(), f(ctx, i-1)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// Time returns how long f took.
func Time(f func() error) (time.Duration, error) {
	start := time.Now()
	err := f()
	return time.Since(start), err
}

// Percentile is the least of the values that p in a hundred don't exceed. It needs at least one.
func Percentile[T cmp.Ordered](values []T, p int) T {
	return slices.Sorted(slices.Values(values))[(len(values)*p+99)/100-1]
}

// Median needs at least one value.
func Median[T ~int64 | ~float64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
