// Package admin has the commands that run a server and look after its tokens and its store.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rostrum/client"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/telemetry"
	"example.com/rostrum/internal/telemetry/probe"
)

const (
	defaultListen    = "127.0.0.1:7420"
	defaultBusListen = "127.0.0.1:7422"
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
		ex, err = f.executor.Executor(ctx, cfg)
		if err != nil {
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

// storageFlags name the streams of an external bus.
type storageFlags struct {
	config.BusFlags
	replicas int
	flags    *pflag.FlagSet
}

func (f *storageFlags) add(flags *pflag.FlagSet) {
	f.Add(flags)
	f.flags = flags
	flags.IntVar(&f.replicas, "replicas", 0, "the least number of copies of each stream (default 3, or one on each server if there are fewer)")
}

// config is nil if the embedded bus is meant.
func (f *storageFlags) config(allowCleartext bool) (*natsbus.Config, error) {
	switch {
	case f.URL() == "" && (f.Flagged() || f.replicas > 1):
		return nil, cli.Refuse("--replicas, --namespace and NATS's credentials are for an external bus: name one with --nats")
	case f.URL() == "":
		return nil, nil
	case f.flags.Changed("replicas") && (f.replicas < 1 || f.replicas > 5):
		return nil, cli.Refuse("--replicas must be from 1 to 5, not %d", f.replicas)
	}
	cfg, err := f.Config(&f.Login, allowCleartext)
	cfg.Replicas = f.replicas
	return &cfg, err
}

type serveFlags struct {
	node.Config
	executor              config.ExecutorFlags
	storage               storageFlags
	work                  config.Login
	monitors              []string
	assumeSync            bool
	cert, key, signingKey string
	notify                string
	log                   cli.LogFlags
}

// fillConfig checks the flags, and fills in the node's configuration from them.
func (f *serveFlags) fillConfig(ctx context.Context, allowCleartext bool) (err error) {
	if f.Lease < time.Second {
		return cli.Refuse("--lease must be at least 1s, not %s", f.Lease)
	}
	f.Token, f.ExecutorPassword = home.NamedToken(), os.Getenv("ROSTRUM_EXECUTOR_PASSWORD")
	f.Log, err = f.log.Logger()
	if err != nil {
		return err
	}
	if err := cmp.Or(f.readKeys(), f.readNotify(allowCleartext)); err != nil {
		return err
	}
	for flag, address := range map[string]string{"--listen": f.Listen, "--bus-listen": f.BusListen} {
		switch host, _, err := net.SplitHostPort(address); {
		case address == "":
		case err != nil:
			return cli.Refuse("%s takes HOST:PORT, such as %s, not %q", flag, defaultListen, address)
		case f.Certificate == nil && tlsconfig.NeedsTLS(host, allowCleartext):
			return cli.Refuse("%s %s would take credentials in clear text from other machines: give --listen-cert and --listen-key, %s",
				flag, address, tlsconfig.CleartextHint)
		}
	}
	f.Listen = cmp.Or(f.Listen, ifFree(ctx, defaultListen))
	storage, err := f.storage.config(allowCleartext)
	switch {
	case err != nil:
		return err
	case storage == nil && (f.work.Flagged() || len(f.monitors) > 0 || f.assumeSync):
		return cli.Refuse("--nats-monitor, --assume-sync and the --work- flags are for an external bus: name one with --nats")
	case storage == nil:
		f.BusListen = cmp.Or(f.BusListen, ifFree(ctx, defaultBusListen))
		return nil
	case f.BusListen != "":
		return cli.Refuse("--bus-listen is for the embedded bus, and --nats for an external one: give only one")
	case slices.ContainsFunc(f.monitors, notWebURL):
		return cli.Refuse("--nats-monitor takes URLs: write each as http://HOST:PORT or https://HOST:PORT, such as http://127.0.0.1:8222")
	case len(f.monitors) == 0 && !f.assumeSync:
		return cli.Refuse("%w, and it doesn't tell its clients whether it does: give --nats-monitor the monitoring port of every server, or else %s",
			node.ErrUnsynced, node.AssumeHint)
	}
	f.External = &node.External{Storage: *storage, Work: *storage, Monitors: f.monitors, Trust: f.storage.Trust(), AssumeSync: f.assumeSync}
	if f.work.Given() {
		f.External.Work, err = f.storage.Config(&f.work, allowCleartext)
		f.External.Work.Replicas = storage.Replicas
	}
	return err
}

func notWebURL(text string) bool {
	u, err := url.Parse(strings.TrimSpace(text))
	return err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https"
}

func (f *serveFlags) readKeys() error {
	if f.cert != "" || f.key != "" {
		pair, err := tls.LoadX509KeyPair(f.cert, f.key)
		if err != nil {
			return cli.Refuse("--listen-cert and --listen-key must name a certificate and its key: %w", err)
		}
		f.Certificate = &pair
	}
	if f.signingKey == "" {
		return nil
	}
	data, err := cli.ReadFile(f.signingKey, 1<<20)
	if err != nil {
		return err
	}
	f.Key, err = keys.ParsePrivate(data)
	if err != nil {
		return cli.Refuse("%s is %w: make one with `orchestrator keygen FILE`", f.signingKey, err)
	}
	return nil
}

// readNotify checks --notify, and gives it the secret from the environment if there is one.
func (f *serveFlags) readNotify(allowCleartext bool) error {
	if f.notify == "" {
		return nil
	}
	if err := f.NotifyAt(f.notify, allowCleartext); err != nil {
		return cli.Refuse("--notify: %w", err)
	}
	secret := os.Getenv("ROSTRUM_NOTIFY_SECRET")
	switch {
	case secret == "" && f.storage.URL() != "":
		return cli.Refuse("--notify with --nats needs ROSTRUM_NOTIFY_SECRET, so that every replica signs alike: " +
			"make one with `echo whsec_$(openssl rand -base64 32)`")
	case secret == "":
		return nil
	}
	if err := f.Notify.SetSecret(secret); err != nil {
		return cli.Refuse("ROSTRUM_NOTIFY_SECRET: %w", err)
	}
	return nil
}

// ifFree returns address, or any port if that is taken, so that servers for several folders need no flags.
func ifFree(ctx context.Context, address string) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return node.AnyPort
	}
	_ = listener.Close()
	return address
}
