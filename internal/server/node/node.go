// Package node assembles one orchestrator in a data folder: its bus, the service and
// its API. It is the only package of the server that commands import.
package node

import (
	"cmp"
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/api"
	"example.com/rostrum/internal/server/notify"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/workspace"
)

// AnyPort is a free port on loopback.
const AnyPort = "127.0.0.1:0"

// DefaultLease is the default of Config.Lease.
const DefaultLease = service.DefaultLease

// Config describes a Node.
type Config struct {
	// Listen and BusListen default to AnyPort.
	Listen, BusListen string
	// Certificate, if set, puts TLS on both.
	Certificate *tls.Certificate
	// External, if set, takes the place of the embedded bus.
	External *External
	// Token and ExecutorPassword are accepted besides the folder's own.
	Token, ExecutorPassword string
	// Key defaults to the folder's.
	Key           ed25519.PrivateKey
	Lease, Retain time.Duration
	// Notify receives webhooks. Its secret defaults to the folder's.
	Notify *notify.Endpoint
	Log    *slog.Logger

	visit bool
	local string // the run of the process, if that is a local run
}

func (c Config) tls() *tls.Config {
	if c.Certificate == nil {
		return nil
	}
	return &tls.Config{Certificates: []tls.Certificate{*c.Certificate}}
}

// Node is a running orchestrator.
type Node struct {
	Replica *service.Replica
	// Client calls this node's API.
	Client *client.Client
	// Owner has this node's addresses.
	Owner home.Owner

	service *service.Service // on the embedded bus, once started is closed
	started chan struct{}
	closers []func()

	// These are for a local run.
	hold       *home.Hold
	refreshing sync.Mutex
}

// Own starts a server, and announces it in the folder.
func Own(ctx context.Context, folder home.Folder, cfg Config) (*Node, error) {
	hold, err := folder.Own(ctx)
	if err != nil {
		return nil, err
	}
	cfg.BusListen = cmp.Or(cfg.BusListen, AnyPort)
	return start(ctx, hold, cfg)
}

// Visit opens the store for the length of one command. It dispatches nothing,
// and no other process can reach it.
func Visit(ctx context.Context, hold *home.Hold, log *slog.Logger) (*Node, error) {
	return start(ctx, hold, Config{Log: log, visit: true})
}

func start(ctx context.Context, hold *home.Hold, cfg Config) (*Node, error) {
	n := &Node{Owner: home.Owner{PID: os.Getpid(), Run: cfg.local}, started: make(chan struct{}), closers: []func(){hold.Release}}
	if err := n.start(ctx, hold, cfg); err != nil {
		err = explainFullDisk(hold.Folder, err)
		n.Close()
		return nil, err
	}
	return n, nil
}

// explainFullDisk puts a lack of space first, because the errors that it causes seldom
// name it. It gives no hint of pruning, which needs the store open.
func explainFullDisk(folder home.Folder, err error) error {
	full := folder.Room(0)
	if err == nil || full == nil || errors.Is(err, service.ErrFull) {
		return err
	}
	return fmt.Errorf("%w: %w; free some space and try again (%w)", service.ErrFull, full, err)
}

func (n *Node) start(ctx context.Context, hold *home.Hold, cfg Config) error {
	creds, err := hold.Credentials()
	if err != nil {
		return err
	}
	// Listening comes first, so that a port in use is found before the journal is taken over.
	listener, err := n.listen(ctx, cfg)
	if err != nil {
		return err
	}
	tunnel, err := n.startReplica(ctx, hold, creds, cfg)
	if err != nil {
		return err
	}
	if !cfg.visit {
		// This comes before the API answers, so that whoever finds it ready also finds it in the folder.
		if err := hold.Announce(n.Owner); err != nil {
			return err
		}
	}
	closing, beginClosing := context.WithCancel(context.Background())
	front := api.NewFront(closing, n.Replica, tunnel, creds.Token, cfg.Token)
	if tunnel != nil {
		n.serve(api.Bounded(tunnel), http.HandlerFunc(front.Forwarded), cfg.Log)
	}
	if cfg.local == "" {
		n.serve(listener, front, cfg.Log)
	} else {
		n.watchLocals(hold)
		n.serve(listener, n.withLocalCalls(front, creds.Token), cfg.Log)
	}
	n.onClose(beginClosing)
	if !cfg.visit {
		n.onClose(hold.Withdraw)
	}
	web := n.Owner.HTTPClient()
	n.onClose(web.CloseIdleConnections)
	n.Client, err = client.New(client.Config{Server: n.Owner.API, Token: creds.Token, HTTPClient: web, AllowCleartext: true})
	return err
}

func (n *Node) listen(ctx context.Context, cfg Config) (net.Listener, error) {
	plain, err := new(net.ListenConfig).Listen(ctx, "tcp", cmp.Or(cfg.Listen, AnyPort))
	if err != nil {
		return nil, fmt.Errorf("the API can't listen: %w; choose another address with --listen", err)
	}
	n.onClose(func() { _ = plain.Close() })
	address := reachable(plain.Addr().String())
	if cfg.Certificate == nil {
		n.Owner.API = "http://" + address
		return api.Bounded(plain), nil
	}
	n.Owner.API, n.Owner.Certificate = "https://"+address, tlsconfig.Fingerprint(cfg.Certificate.Certificate[0])
	return tls.NewListener(api.Bounded(plain), cfg.tls()), nil
}

// startReplica returns the tunnel to the other replicas, if there can be any.
func (n *Node) startReplica(ctx context.Context, hold *home.Hold, creds home.Credentials, cfg Config) (_ *streams.Tunnel, err error) {
	svc := service.Config{
		Key: cfg.Key, Lease: cfg.Lease, Retain: cfg.Retain, OnlyLocal: cfg.local != "", External: cfg.External != nil, Log: cfg.Log,
		Notify: cfg.Notify, Pruned: workspace.Forget,
	}
	if cfg.visit || svc.OnlyLocal {
		if svc.Locals, err = hold.LocalRuns(); err != nil {
			return nil, err
		}
	}
	if err := signWebhooks(hold, cfg); err != nil {
		return nil, err
	}
	if svc.Key == nil {
		if svc.Key, err = hold.SigningKey(); err != nil {
			return nil, err
		}
	}
	var work natsbus.Config
	var inspector *inspector
	if svc.External {
		work = cfg.External.Work
		n.Owner.Bus, n.Owner.Namespace = userInfo.ReplaceAllString(work.URL, "$1"), work.Namespace.String()
		if inspector, err = n.inspect(ctx, cfg.External, cfg.Log); err == nil {
			svc.Storage, err = openStorage(ctx, cfg.External.Storage, cfg.Log)
		}
	} else {
		work, err = n.startEmbedded(ctx, hold, creds, cfg, &svc)
	}
	if err != nil {
		return nil, err
	}
	n.onClose(svc.Storage.Close)
	if !cfg.visit {
		if svc.Dispatcher, err = untilReachable(ctx, cfg.Log, func() (*natsbus.Dispatcher, error) { return natsbus.DialDispatcher(work) }); err != nil {
			return nil, err
		}
		n.onClose(svc.Dispatcher.Close)
	}
	if svc.External {
		// NATS takes seconds to list the streams while any is between leaders. Then the watch does this.
		raising, cancel := context.WithTimeout(ctx, time.Second)
		inspector.addCopies(raising)
		cancel()
		for _, risk := range svc.Storage.Risks {
			cfg.Log.Warn("acknowledged work could be lost: " + risk)
		}
	}
	if n.Replica, err = service.StartReplica(ctx, svc); err != nil {
		return nil, err
	}
	n.onClose(n.Replica.Close)
	if svc.External {
		watching, stop := context.WithCancel(ctx)
		n.onClose(stop)
		go func() {
			if err := inspector.watch(watching); err != nil {
				n.Replica.Stop(err)
			}
		}()
		return svc.Storage.OpenTunnel(n.Replica.Name())
	}
	route, err := n.Replica.Route(ctx)
	n.service = route.Service
	if err == nil {
		close(n.started)
	}
	return nil, err
}

// userInfo matches the credentials in a list of URLs.
var userInfo = regexp.MustCompile(`(^|://|,)[^,/]*@`)

func (n *Node) serve(listener net.Listener, h http.Handler, log *slog.Logger) {
	server := api.NewServer(h, slog.NewLogLogger(log.Handler(), slog.LevelWarn))
	go func() { _ = server.Serve(listener) }() // it ends only by Shutdown
	n.onClose(func() {
		ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
	})
}

// reachable turns an address that listens everywhere into one that can be dialled.
func reachable(address string) string {
	for _, everywhere := range []string{"0.0.0.0:", "[::]:"} {
		if port, ok := strings.CutPrefix(address, everywhere); ok {
			return "127.0.0.1:" + port
		}
	}
	return address
}

func (n *Node) onClose(f func()) { n.closers = append(n.closers, f) }

// Close lets requests in flight finish, stops everything and gives up the folder. It may be repeated.
func (n *Node) Close() {
	for _, closer := range slices.Backward(n.closers) {
		closer()
	}
	n.closers = nil
}

// NotifyAt has the node send webhooks to address, or says why it can't.
func (c *Config) NotifyAt(address string, allowCleartext bool) (err error) {
	c.Notify, err = notify.NewEndpoint(address, allowCleartext)
	return err
}

// signWebhooks gives the endpoint the folder's secret, if it has no other.
func signWebhooks(hold *home.Hold, cfg Config) error {
	if cfg.Notify == nil || cfg.Notify.HasSecret() {
		return nil
	}
	secret, file, err := hold.NotifySecret(notify.NewSecret)
	if err != nil {
		return err
	}
	if err := cfg.Notify.SetSecret(secret); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	cfg.Log.Info("webhooks are signed with the data folder's secret", "file", file)
	return nil
}
