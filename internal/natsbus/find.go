package natsbus

import (
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/tlsconfig"
	"example.com/rostrum/internal/home"
)

// Find completes cfg with an executor's way to the bus of whoever owns the
// folder named by dir, now or after a restart. cfg's own options take precedence.
func Find(dir string, cfg Config) (Config, error) {
	owner, creds, err := home.Find(dir)
	if err != nil {
		return cfg, err
	}
	cfg.URL = owner.Bus
	if owner.Namespace != "" {
		cfg.Namespace = bus.Namespace(owner.Namespace)
		return cfg, nil
	}
	d := &dialer{dir: dir}
	options := []nats.Option{nats.UserInfo(home.ExecutorUser, creds.ExecutorPassword), nats.SetCustomDialer(d)}
	if owner.Certificate != "" {
		options = append(options, nats.Secure(tlsconfig.Pinned(func() string { return d.owner.Load().Certificate })))
	}
	// The owner chose whether to use TLS, and it is on this machine.
	cfg.Options, cfg.AllowCleartext = append(options, cfg.Options...), true
	return cfg, nil
}

// dialer looks the owner up each time, because the next may have another port and certificate.
type dialer struct {
	dir   string
	owner atomic.Pointer[home.Owner]
}

func (d *dialer) Dial(network, _ string) (net.Conn, error) {
	owner, _, err := home.Find(d.dir)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	d.owner.Store(owner)
	return net.DialTimeout(network, strings.TrimPrefix(owner.Bus, "nats://"), 2*time.Second)
}
