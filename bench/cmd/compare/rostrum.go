package main

import (
	"context"
	"debug/buildinfo"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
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

const replicas = 3

const natsConfig = `server_name: %q
listen: "127.0.0.1:%s"
http: "127.0.0.1:%s"
jetstream {store_dir: %q, sync_interval: always}
cluster {name: bench, listen: "127.0.0.1:%s", routes: [%s]}
`

func prepareCluster(ctx context.Context) (string, error) {
	if _, err := prepareRostrum(ctx); err != nil {
		return "", err
	}
	version, err := output(ctx, filepath.Join(*bin, "nats-server"), "--version")
	if err != nil {
		return "", fmt.Errorf("%w; make bench builds it", err)
	}
	return version, nil
}

func serveCluster(ctx context.Context, g *proc.Group, use func(timer) error) error {
	urls, monitors, err := startNATS(ctx, g)
	if err != nil {
		return err
	}
	s, key := site.New(g, *bin), filepath.Join(g.Dir, "key.pem")
	if _, err := s.Command(ctx, "keygen", key); err != nil {
		return err
	}
	if err := s.Serve(ctx, "--nats", urls, "--nats-monitor", monitors, "--signing-key", key); err != nil {
		return err
	}
	return useSite(ctx, s, use, "--nats", urls)
}

// startNATS returns the servers' addresses for clients and for monitoring, once they have a leader.
func startNATS(ctx context.Context, g *proc.Group) (urls, monitors string, err error) {
	ports, err := proc.FreePorts(3 * replicas)
	if err != nil {
		return "", "", err
	}
	client, monitor, route := ports[:replicas], ports[replicas:2*replicas], ports[2*replicas:]
	servers := make([]*proc.Process, replicas)
	for i := range servers {
		name := fmt.Sprint("nats", i)
		store := filepath.Join(g.Dir, name)
		config := fmt.Appendf(nil, natsConfig, name, client[i], monitor[i], store, route[i], addresses("nats", route...))
		if err := os.WriteFile(store+".conf", config, 0o600); err != nil {
			return "", "", err
		}
		servers[i], err = g.Start(exec.Command(filepath.Join(*bin, "nats-server"), "-c", store+".conf"))
		if err != nil {
			return "", "", err
		}
	}
	for i, server := range servers {
		if err := server.Await(ctx, func() error { return healthy(addresses("http", monitor[i])) }); err != nil {
			return "", "", err
		}
	}
	return addresses("nats", client...), addresses("http", monitor...), nil
}

func addresses(scheme string, ports ...string) string {
	prefix := scheme + "://127.0.0.1:"
	return prefix + strings.Join(ports, ","+prefix)
}

func healthy(monitor string) error {
	resp, err := http.Get(monitor + "/healthz")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", monitor, resp.Status)
	}
	return nil
}
