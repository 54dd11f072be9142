package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/node"
)

const (
	defaultListen    = "127.0.0.1:7420"
	defaultBusListen = "127.0.0.1:7422"
)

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
