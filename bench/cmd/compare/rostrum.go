package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"path/filepath"
	"time"

	"example.com/rostrum/bench/internal/load"
	"example.com/rostrum/bench/internal/proc"
	"example.com/rostrum/bench/internal/site"
)

func prepareRostrum(context.Context) (string, error) {
	info, err := buildinfo.ReadFile(filepath.Join(*bin, "orchestrator"))
	if err != nil {
		return "", fmt.Errorf("%w; make bench builds it", err)
	}
	return info.Main.Version + ", built with " + info.GoVersion, nil
}

func serveRostrum(ctx context.Context, g *proc.Group, use func(timer) error) error {
	s := site.New(g, *bin)
	if err := s.Serve(ctx); err != nil {
		return err
	}
	return useSite(ctx, s, use)
}

func useSite(ctx context.Context, s *site.Site, use func(timer) error, executorFlags ...string) error {
	if err := s.StartExecutors(ctx, 2, "echo", slots/2, executorFlags...); err != nil {
		return err
	}
	return use(func(ctx context.Context, w workload) (time.Duration, error) {
		plan := site.Echo(w.Shape, load.Payload)
		return w.time(ctx, func(ctx context.Context, _ string) error { return s.Run(ctx, plan) })
	})
}
