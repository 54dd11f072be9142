package home

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/secure"
)

const ownerFile = "owner.json"

// ExecutorUser is the name that executors log in to the embedded bus with.
const ExecutorUser = "executor"

// Owner is what the process that has a folder tells the others.
type Owner struct {
	PID int `json:"pid"`
	// Run is the id of a local run, and empty for a server.
	Run string `json:"run,omitempty"`
	API string `json:"api"`
	Bus string `json:"bus,omitempty"`
	// Certificate is the fingerprint of the one that its listeners use, if any.
	Certificate string `json:"certificate,omitempty"`
	// Namespace is set if the bus is external. Then Bus has no credentials.
	Namespace bus.Namespace `json:"namespace,omitempty"`
}

// Announce leaves the owner's addresses in the folder.
func (h *Hold) Announce(o Owner) error { return h.write(ownerFile, jsonv.Must(o)) }

// Withdraw removes them, so that commands wait for the folder and don't call a server that is stopping.
func (h *Hold) Withdraw() { _ = os.Remove(h.path(ownerFile)) }

func (f Folder) readOwner() (*Owner, error) {
	data, err := os.ReadFile(f.path(ownerFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	owner := new(Owner)
	if err == nil {
		err = json.Unmarshal(data, owner)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", f.path(ownerFile), err)
	}
	return owner, nil
}

// HTTPClient calls the owner's API directly, whatever proxy is set, and trusts its certificate alone.
func (o *Owner) HTTPClient() *http.Client {
	return &http.Client{Transport: &http.Transport{TLSClientConfig: secure.Pinned(func() string { return o.Certificate })}}
}

// Find returns the owner of the folder named by dir, with its credentials. The
// error is bus.ErrUnreachable while there is none.
func Find(dir string) (*Owner, Credentials, error) {
	f, err := Locate(dir)
	if err != nil {
		return nil, Credentials{}, err
	}
	owner, _, err := f.Owner()
	if err != nil {
		return nil, Credentials{}, err
	}
	if owner == nil {
		return nil, Credentials{}, noOwner(f)
	}
	creds, err := f.Credentials()
	return owner, creds, err
}

type noOwner Folder

func (noOwner) Unwrap() error { return bus.ErrUnreachable }

func (f noOwner) Error() string {
	return fmt.Sprintf("no orchestrator owns %s: start one with `orchestrator serve`, or name one elsewhere", string(f))
}

// UsesExternalBus reports whether the folder named by dir has an owner that does.
func UsesExternalBus(dir string) bool {
	owner, _, err := Find(dir)
	return err == nil && owner.Namespace != ""
}

// FindBus completes cfg with an executor's way to the bus of whoever owns the
// folder named by dir, now or after a restart. cfg's own options take precedence.
func FindBus(dir string, cfg bus.Config) (bus.Config, error) {
	owner, creds, err := Find(dir)
	if err != nil {
		return cfg, err
	}
	if cfg.URL = owner.Bus; owner.Namespace != "" {
		cfg.Namespace = owner.Namespace
		return cfg, nil
	}
	d := &dialer{dir: dir}
	options := []nats.Option{nats.UserInfo(ExecutorUser, creds.ExecutorPassword), nats.SetCustomDialer(d)}
	if owner.Certificate != "" {
		options = append(options, nats.Secure(secure.Pinned(func() string { return d.owner.Load().Certificate })))
	}
	// The owner chose whether to use TLS, and it is on this machine.
	cfg.Options, cfg.AllowCleartext = append(options, cfg.Options...), true
	return cfg, nil
}

// dialer looks the owner up each time, because the next may have another port and certificate.
type dialer struct {
	dir   string
	owner atomic.Pointer[Owner]
}

func (d *dialer) Dial(network, _ string) (net.Conn, error) {
	owner, _, err := Find(d.dir)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: err}
	}
	d.owner.Store(owner)
	return net.DialTimeout(network, strings.TrimPrefix(owner.Bus, "nats://"), 2*time.Second)
}
