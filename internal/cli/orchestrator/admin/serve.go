// Package admin has the commands that run a server and look after its tokens and its store.
package admin

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/telemetry"
	"example.com/rostrum/internal/telemetry/probe"
)

// Serve returns the serve command.
func Serve(g *session.Global) *cobra.Command {
	f := new(serveFlags)
	cmd := cli.NewCommand("serve", "Run the service that executors, commands and the API talk to")
	cmd.Long = `Run the service that executors, commands and the API talk to. It does no work itself unless given --role or --roles.

Commands and executors on this machine find it through the data folder. $ROSTRUM_TOKEN, if set, is an admin token, and
$ROSTRUM_EXECUTOR_PASSWORD a password of the embedded bus's user "executor".

With --nats, several may run: one writes, and the others pass requests on to it and take over if it stops.`
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), g, f) }
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.StringVar(&f.Listen, "listen", "", "the API's `ADDR` (default "+defaultListen+", or a free port if that is taken)")
	flags.StringVar(&f.BusListen, "bus-listen", "", "the embedded bus's `ADDR` (default "+defaultBusListen+", or likewise)")
	flags.StringVar(&f.cert, "listen-cert", "", "the certificate `FILE` with which both use TLS")
	flags.StringVar(&f.key, "listen-key", "", "its private key's `FILE`")
	flags.DurationVar(&f.Lease, "lease", node.DefaultLease, "how long an executor may be silent before its attempts are lost")
	flags.Var((*age)(&f.Retain), "retain", "remove runs this long after they end, such as 30d (default: never)")
	flags.StringVar(&f.signingKey, "signing-key", "", "seal ledgers with the key in `FILE`, from keygen (default: the data folder's)")
	flags.StringVar(&f.notify, "notify", "", "send signed webhooks to `URL` when a question opens, or a run pauses or ends")
	f.log.Add(flags)
	f.executor.Add(flags)
	f.storage.add(flags)
	f.work.Add(flags, "work-", " for the executors' account, if that is another")
	flags.StringSliceVar(&f.monitors, "nats-monitor", nil, "the `URLS` of every NATS server's monitoring port, to check that it syncs")
	flags.BoolVar(&f.assumeSync, "assume-sync", false, "take it that the NATS servers which no --nats-monitor shows have sync_interval: always")
	return cmd
}

func serve(ctx context.Context, g *session.Global, f *serveFlags) error {
	if err := f.fillConfig(ctx, g.AllowCleartext); err != nil {
		return err
	}
	folder, err := home.Locate(g.Data)
	if err != nil {
		return err
	}
	var ex *executor.Executor
	if f.executor.RolesFile != "" || len(f.executor.Roles) > 0 {
		cfg := executor.Config{DataDir: string(folder), Logger: f.Log}
		if f.External != nil {
			config.Join(&cfg, f.External.Work)
		}
		if ex, err = f.executor.Executor(cfg); err != nil {
			return err
		}
	}
	n, err := node.Own(ctx, folder, f.Config)
	if ctx.Err() != nil && err != nil {
		return nil
	}
	if errors.Is(err, node.ErrUnsynced) {
		return cli.Refuse("%w", err)
	}
	if err != nil {
		return err
	}
	defer n.Close()
	f.Log.Info("ready", "api", n.Owner.API, "bus", n.Owner.Bus, "data", folder)
	f.offerLink(ctx, n.Client)

	serving, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		select {
		case <-n.Replica.Done():
			stop()
		case <-serving.Done():
		}
	}()
	if ex != nil {
		meter := telemetry.NewExecutorMeter(n.Replica.Metrics(), f.executor.Slots, ex.Ready)
		// The executor drains while the service is still there to take its reports.
		if err := ex.Run(probe.WithMeter(serving, meter)); err != nil {
			return err
		}
	}
	<-serving.Done()
	if ctx.Err() != nil {
		return nil
	}
	return n.Replica.Err()
}

// offerLink shows a sign-in link to the person who started the server. A link is
// a credential, and what goes to a pipe or a file is collected as a log, so without
// a terminal none is made. A JSON log is for a collector too, even through a terminal.
func (f *serveFlags) offerLink(ctx context.Context, c *client.Client) {
	for _, out := range []*os.File{os.Stdout, os.Stderr} {
		if !show.IsTerminal(out) || f.log.JSON() {
			continue
		}
		if link, err := c.SignInLink(ctx); err == nil {
			fmt.Fprintf(out, "\nOpen the web UI. This link works once, and `orchestrator web` prints another:\n\n  %s\n\n", link)
			return
		}
	}
	f.Log.Info("`orchestrator web` prints a link that signs in to the web UI")
}
