package orchestrator

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/cli"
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

// storageFlags name the streams of an external bus.
type storageFlags struct {
	cli.BusFlags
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
	executor              cli.ExecutorFlags
	storage               storageFlags
	work                  cli.Login
	monitors              []string
	assumeSync            bool
	cert, key, signingKey string
	notify                string
	log                   cli.LogFlags
}

func (a *app) serveCommand() *cobra.Command {
	f := new(serveFlags)
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the service that executors, commands and the API talk to",
		Long: `Run the service that executors, commands and the API talk to. It does no work itself unless given --role or --roles.

Commands and executors on this machine find it through the data folder. $ROSTRUM_TOKEN, if set, is an admin token, and
$ROSTRUM_EXECUTOR_PASSWORD a password of the embedded bus's user "executor".

With --nats, several may run: one writes, and the others pass requests on to it and take over if it stops.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return a.serve(cmd.Context(), f) },
	}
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

// complete checks the flags, and fills in the node's configuration from them.
func (f *serveFlags) complete(ctx context.Context, allowCleartext bool) (err error) {
	if f.Lease < time.Second {
		return cli.Refuse("--lease must be at least 1s, not %s", f.Lease)
	}
	f.Token, f.ExecutorPassword = home.NamedToken(), os.Getenv("ROSTRUM_EXECUTOR_PASSWORD")
	if f.Log, err = f.log.Logger(); err != nil {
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
	if f.Key, err = keys.ParsePrivate(data); err != nil {
		return cli.Refuse("%s is %w: make one with `orchestrator keygen FILE`", f.signingKey, err)
	}
	return nil
}

func (a *app) serve(ctx context.Context, f *serveFlags) error {
	if err := f.complete(ctx, a.allowCleartext); err != nil {
		return err
	}
	folder, err := home.Locate(a.data)
	if err != nil {
		return err
	}
	var ex *executor.Executor
	if f.executor.RolesFile != "" || len(f.executor.Roles) > 0 {
		cfg := executor.Config{DataDir: string(folder), Logger: f.Log}
		if f.External != nil {
			cli.Join(&cfg, f.External.Work)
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
		// It drains while the service is still there to take its reports.
		if err := ex.Run(probe.WithMeter(serving, meter)); err != nil {
			return err
		}
	}
	if <-serving.Done(); ctx.Err() != nil {
		return nil
	}
	return n.Replica.Err()
}

// ifFree lets servers for several folders run side by side with no flags.
func ifFree(ctx context.Context, address string) string {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return node.AnyPort
	}
	_ = listener.Close()
	return address
}
