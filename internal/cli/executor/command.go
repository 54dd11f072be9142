// Package executor is the commands of the executor program.
package executor

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/spf13/cobra"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/telemetry"
	"example.com/rostrum/internal/telemetry/probe"
	"example.com/rostrum/roles"
)

type options struct {
	config.ExecutorFlags
	bus                config.BusFlags
	log                cli.LogFlags
	name, data, listen string
	allowCleartext     bool
}

// Command returns the program's root command.
func Command() *cobra.Command {
	o := new(options)
	cmd := cli.NewCommand("executor", "Serve roles for a Rostrum orchestrator")
	cmd.Long = `Serve roles for a Rostrum orchestrator: the one that owns the data folder, or the one on the bus named by --nats.

On SIGTERM the executor takes nothing new, reports what finishes within --drain, and hands the rest back.`
	cmd.Example = "  executor --role shell --role agent\n  executor --roles roles.yaml --slots 4"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return o.serve(cmd.Context()) }
	flags := cmd.Flags()
	flags.SortFlags = false
	o.Add(flags)
	flags.StringVar(&o.name, "name", "", "what the ledger calls this executor (default: host and process id)")
	flags.StringVar(&o.data, "data", "", "the orchestrator's data `DIR` (default: $ROSTRUM_DATA, or this directory's own)")
	flags.StringVar(&o.listen, "listen", "", "serve /healthz, /readyz and /metrics at `ADDR`")
	o.log.Add(flags)
	o.bus.Add(flags)
	config.AddCleartextFlag(flags, &o.allowCleartext)
	cmd.CompletionOptions.DisableDefaultCmd = true
	cmd.AddCommand(checkCommand(), rolesCommand())
	return cli.Root(cmd)
}

func checkCommand() *cobra.Command {
	var file, data string
	var names []string
	cmd := cli.NewCommand("check", "Tell whether roles could work here")
	cmd.Long = `Tell whether roles could work here: whether their keys, programs, sandbox and MCP servers are there.

It starts each worker, and starts or connects to each MCP server, but needs no orchestrator and calls no model, so it can't tell a wrong key from a right one.`
	cmd.Example = "  executor check --roles roles.yaml\n  executor check --role agent"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		defined, err := config.LoadRoles(file)
		if err != nil {
			return err
		}
		return defined.Check(cmd.Context(), cmd.OutOrStdout(), data, names)
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&file, "roles", "", "a roles `FILE`")
	flags.StringSliceVar(&names, "role", nil, "check the role `NAME`, built in or from the file; repeatable (default: all in the file)")
	flags.StringVar(&data, "data", "", "the data `DIR` that the executor would be given")
	return cmd
}

func rolesCommand() *cobra.Command {
	cmd := cli.NewCommand("roles [NAME]...", "Print the ready-made roles in full")
	cmd.Long = `Print the ready-made roles in full, as a roles file.

Use it as it is, edit it, or build on one of them with agent: {extends: NAME}.`
	cmd.Example = "  executor roles coder\n  executor roles >roles.yaml"
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if len(names) == 0 {
			names = roles.ReadyMadeNames()
		}
		file, err := roles.ReadyMadeFile(names)
		if err != nil {
			return cli.Refuse("%w", err)
		}
		_, err = fmt.Fprint(cmd.OutOrStdout(), file)
		return err
	}
	return cmd
}

func (o *options) serve(ctx context.Context) (err error) {
	cfg := executor.Config{Name: o.name, DataDir: o.data}
	cfg.Logger, err = o.log.Logger()
	if err != nil {
		return err
	}
	// NATS's variables may be set for some other purpose, and must not keep the executor from an embedded bus.
	if o.bus.URL() != "" || o.bus.Flagged() || home.UsesExternalBus(o.data) {
		external, err := o.bus.Config(&o.bus.Login, o.allowCleartext)
		if err != nil {
			return err
		}
		config.Join(&cfg, external)
	}
	ex, err := o.Executor(ctx, cfg)
	if err != nil {
		return err
	}
	if o.listen != "" {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		metrics := telemetry.NewRegistry()
		ctx = probe.WithMeter(ctx, telemetry.NewExecutorMeter(metrics, o.Slots, ex.Ready))
		cfg.Logger.Info("listening", "address", listener.Addr().String())
		server := &http.Server{Handler: probes(ex, metrics), ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
		go func() { _ = server.Serve(listener) }() // it ends only by Close
		defer server.Close()
	}
	return ex.Run(ctx)
}

// probes give away only names of roles and models, and counts, and so need neither a token nor TLS.
func probes(ex *executor.Executor, metrics prometheus.Gatherer) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if ex.Fault() != "" {
			http.Error(w, "sick: its log and `orchestrator executors` say why", http.StatusServiceUnavailable)
			return
		}
		if !ex.Ready() {
			http.Error(w, "not registered with an orchestrator, or draining", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
