package main

import (
	"context"
	"time"

	"example.com/rostrum/bench/internal/jsloop"
	"example.com/rostrum/bench/internal/proc"
)

func prepareLoop(context.Context) (string, error) {
	return "nats-server " + moduleVersion("github.com/nats-io/nats-server/v2") + ", in one process with the loop and its workers", nil
}

func serveLoop(ctx context.Context, g *proc.Group, use func(timer) error) error {
	loop, err := jsloop.Start(ctx, g.Dir, 2, slots/2)
	if err != nil {
		return err
	}
	defer loop.Close()
	err = use(func(ctx context.Context, w workload) (time.Duration, error) {
		return w.time(ctx, func(_ context.Context, id string) error { return loop.Run(id, w.Shape) })
	})
	if err != nil {
		return err
	}
	return loop.Check()
}
