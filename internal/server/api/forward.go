package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/sleep"
	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/service"
)

// ownerWait is how long a request waits for there to be an owner. It outlasts a takeover.
const ownerWait = 20 * time.Second

var errUnsent = errors.New("the owner can't be reached")

// route takes a request to whichever replica is the owner. It repeats the request only if
// that changes nothing, or it can't have arrived, or it is a delivery that would be known again.
func (f *Front) route(w http.ResponseWriter, r *http.Request, who login) error {
	var deadline time.Time
	for {
		wait, cancel := awake.WithTimeout(r.Context(), ownerWait)
		route, err := f.replica.Route(wait)
		cancel()
		if err != nil {
			return err
		}
		if route.Service != nil {
			err = f.answer(w, r, route.Service, who)
			if !transient(err, route.Service, r) {
				return err
			}
		} else if err = f.forward(w, r, route, who); err == nil {
			return nil
		}
		if deadline.IsZero() {
			deadline = time.Now().Add(ownerWait)
		}
		repeatable := r.Method == http.MethodGet || errors.Is(err, errUnsent) || r.GetBody != nil
		if r.GetBody != nil {
			r = r.WithContext(r.Context()) // a copy, since the last try may still be reading
			r.Body, _ = r.GetBody()
		}
		if !repeatable || time.Now().After(deadline) || !sleep.For(r.Context(), 100*time.Millisecond) {
			return problem(http.StatusServiceUnavailable, "the orchestrator is unavailable (%v); a change that was asked for may still take effect", err)
		}
	}
}

// answer serves a request here. One that this replica's closing cuts short is
// worth repeating on another, and must not look like a fault.
func (f *Front) answer(w http.ResponseWriter, r *http.Request, s *service.Service, who login) error {
	var err error
	if d, ok := r.Context().Value(deliveryKey{}).(*delivery); ok {
		err = f.deliver(request{Request: r, w: w, svc: s}, d)
	} else {
		err = f.api.serve(w, r, s, who)
	}
	if errors.Is(err, context.Canceled) && f.api.closing.Err() != nil {
		return fmt.Errorf("%w: it is shutting down", service.ErrUnavailable)
	}
	return err
}

// transient reports whether a request failed only because the owner, or a leader of NATS, is changing.
func transient(err error, s *service.Service, r *http.Request) bool {
	select {
	case <-s.Done():
		return errors.Is(err, service.ErrUnavailable)
	default:
		return errors.Is(err, natsbus.ErrUnreachable) && r.Method == http.MethodGet && statusOf(err) == http.StatusServiceUnavailable && s.Err() == nil
	}
}

// forward returns an error only if nothing has been written to w. Each request
// has a connection of its own, whose opening shows that the owner is awake.
func (f *Front) forward(w http.ResponseWriter, r *http.Request, to service.Route, who login) (failure error) {
	dialled, err := f.tunnel.Dial(to.Valid, to.Peer)
	if err != nil {
		return errUnsent
	}
	conn := readFirst(dialled)
	defer conn.Close()
	defer context.AfterFunc(f.api.closing, func() { time.AfterFunc(time.Second, func() { _ = conn.Close() }) })()
	proxy := httputil.ReverseProxy{
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL.Scheme, p.Out.URL.Host = "http", "owner"
			p.Out.Header.Del(loginHeader)
			if who != noLogin {
				p.Out.Header.Set(loginHeader, string(who))
				p.Out.Header.Del("Authorization")
			}
		},
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true, WriteBufferSize: 64 << 10,
			DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) { failure = err },
		ErrorLog:     discardLog,
		ModifyResponse: func(resp *http.Response) error {
			if resp.StatusCode == http.StatusMisdirectedRequest {
				return errors.New("that replica is no longer the owner")
			}
			return nil
		},
	}
	proxy.ServeHTTP(w, r)
	return failure
}

// readFirstConn holds back a write's failure until it is closed. The owner may refuse a request
// and hang up before it has the body, and net/http would report that in place of the refusal.
type readFirstConn struct {
	net.Conn
	closed <-chan struct{}
	close  func()
}

func readFirst(c net.Conn) net.Conn {
	closed := make(chan struct{})
	return readFirstConn{c, closed, sync.OnceFunc(func() { close(closed) })}
}

func (c readFirstConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		<-c.closed
	}
	return n, err
}

func (c readFirstConn) Close() error {
	c.close()
	return c.Conn.Close()
}

// Forwarded answers the requests that come through the tunnel. It never passes one on again.
func (f *Front) Forwarded(w http.ResponseWriter, r *http.Request) {
	noWait, cancel := context.WithCancel(r.Context())
	cancel()
	route, _ := f.replica.Route(noWait)
	if route.Service == nil {
		w.WriteHeader(http.StatusMisdirectedRequest)
		return
	}
	answer := func(r *http.Request) error { return f.answer(w, r, route.Service, login(r.Header.Get(loginHeader))) }
	var err error
	if strings.HasPrefix(r.URL.Path, hookPath) {
		err = f.receive(w, r, answer)
	} else {
		err = answer(r)
	}
	if transient(err, route.Service, r) {
		w.WriteHeader(http.StatusMisdirectedRequest)
	} else if err != nil {
		writeProblem(w, err)
	}
}
