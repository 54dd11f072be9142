package natsbus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// defaultReplicas is the fewest copies that outlast the loss of a server.
const defaultReplicas = 3

const (
	tooFewPeers  jetstream.ErrorCode = 10005
	notClustered jetstream.ErrorCode = 10074
)

func hasCode(err error, code jetstream.ErrorCode) bool {
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && api.ErrorCode == code
}

// place has a stream that has so many copies, or none, stored with more.
//
// A client can't count a cluster's servers, since its URLs may be any few of them. So by
// default it asks for three, and takes fewer only as the servers refuse. On a cluster it never
// settles for one, and two are as many as a cluster of three would write with a server down.
func (c *Conn) place(has int, store func(replicas int) error) error {
	want := cmp.Or(c.Replicas, defaultReplicas)
	if has >= want {
		return nil
	}
	switch err := store(want); {
	case c.Replicas != 0:
		return err
	case hasCode(err, notClustered):
		want = 1
	case hasCode(err, tooFewPeers):
		want = 2
	default:
		return err
	}
	if has >= want {
		return nil
	}
	return store(want)
}

// RaiseReplicas gives each of the namespace's streams in this account the copies that it would
// have if it were created now. It lowers none. Calling it again takes in servers that have joined since.
func (c *Conn) RaiseReplicas(ctx context.Context, raised func(stream string, replicas int)) error {
	ctx, cancel := c.Within(ctx, RequestTimeout)
	defer cancel()
	var errs []error
	list := c.JS.ListStreams(ctx, jetstream.WithStreamListSubject(c.NS.Subject(">")))
	for info := range list.Info() {
		cfg := info.Config
		if !strings.HasPrefix(cfg.Name, c.NS.Stream("")) {
			continue
		}
		err := c.place(cfg.Replicas, func(replicas int) error {
			cfg.Replicas = replicas
			_, err := c.JS.UpdateStream(ctx, cfg)
			if err == nil {
				raised(cfg.Name, replicas)
			}
			return err
		})
		if err != nil {
			errs = append(errs, fmt.Errorf("stream %s has %d, and can't have %d: %w", cfg.Name, info.Config.Replicas, cfg.Replicas, Cause(ctx, err)))
		}
	}
	return errors.Join(append(errs, Cause(ctx, list.Err()))...)
}
