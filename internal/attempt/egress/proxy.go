package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/netutil"
)

// maxConnections keeps one process from using up the executor's descriptors.
const maxConnections = 256

// Proxy is an HTTP proxy on l until ctx ends, and then ends all its connections.
// refused is called for each host that is not allowed, perhaps several at once.
func (a *Allowlist) Proxy(ctx context.Context, l net.Listener, refused func(Refusal)) {
	fail := func(w http.ResponseWriter, _ *http.Request, err error) {
		status := http.StatusBadGateway
		if refusal, ok := errors.AsType[Refusal](err); ok {
			status, err = http.StatusForbidden, refusal
			refused(refusal)
		}
		http.Error(w, err.Error(), status)
	}
	silent := log.New(io.Discard, "", 0)
	plain := &httputil.ReverseProxy{Transport: a, ErrorHandler: fail, ErrorLog: silent, FlushInterval: -1, Rewrite: func(r *httputil.ProxyRequest) {
		r.Out.URL.RawQuery = r.In.URL.RawQuery // ReverseProxy drops parameters that it can't parse
	}}
	server := &http.Server{
		ErrorLog: silent, ReadHeaderTimeout: connectTimeout, BaseContext: func(net.Listener) context.Context { return ctx },
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.Method != http.MethodConnect {
				plain.ServeHTTP(w, req)
			} else if err := a.tunnel(ctx, w, req.URL); err != nil {
				fail(w, req, err)
			}
		}),
	}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	_ = server.Serve(netutil.LimitListener(l, maxConnections))
}

// tunnel returns an error only if the client can still be sent a response.
func (a *Allowlist) tunnel(ctx context.Context, w http.ResponseWriter, to *url.URL) error {
	// The usual port is left out, so that a refusal names the host as a role would list it.
	u := &url.URL{Scheme: "https", Host: strings.TrimSuffix(to.Host, ":443")}
	if to.Port() == "80" {
		u.Scheme = "http"
	}
	via, err := a.transportFor(u)
	if err != nil {
		return err
	}
	server, err := connect(ctx, via, u, to.Host)
	if err != nil {
		return err
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		_ = server.Close()
		return err
	}
	_, _ = io.WriteString(client, "HTTP/1.1 200 Connected\r\n\r\n")
	join(ctx, stream{client, buffered}, server)
	return nil
}

// stream is a connection, some of whose bytes may have been read ahead.
type stream struct {
	net.Conn
	from io.Reader
}

// connect goes through the executor's own proxy, if via does.
func connect(ctx context.Context, via *http.Transport, u *url.URL, address string) (s stream, err error) {
	var proxy *url.URL
	if via.Proxy != nil {
		if proxy, err = via.Proxy(&http.Request{URL: u}); err != nil {
			return s, err
		}
	}
	if proxy == nil {
		s.Conn, err = via.DialContext(ctx, "tcp", address)
		return stream{s.Conn, s.Conn}, err
	}
	port := cmp.Or(proxy.Port(), proxy.Scheme) // the dialler knows a scheme's usual port
	if s.Conn, err = via.DialContext(ctx, "tcp", net.JoinHostPort(proxy.Hostname(), port)); err != nil {
		return s, err
	}
	if proxy.Scheme == "https" {
		s.Conn = tls.Client(s.Conn, &tls.Config{ServerName: proxy.Hostname()})
	}
	ask := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: http.Header{}}
	if password, _ := proxy.User.Password(); proxy.User != nil {
		ask.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(proxy.User.Username()+":"+password)))
	}
	_ = s.SetDeadline(time.Now().Add(connectTimeout))
	_ = ask.Write(s.Conn) // if that fails, so does the read
	reader := bufio.NewReader(s.Conn)
	answer, err := http.ReadResponse(reader, ask) //nolint:bodyclose // the body is the tunnel
	if err == nil && answer.StatusCode != http.StatusOK {
		err = errors.New(answer.Status)
	}
	if err != nil {
		_ = s.Close()
		return s, fmt.Errorf("the executor's own proxy: %w", err)
	}
	_ = s.SetDeadline(time.Time{})
	return stream{s.Conn, reader}, nil
}

// Loopback returns the ports of this machine's loopback that are allowed. Clients
// don't use a proxy for those, so they need Forward.
func (a *Allowlist) Loopback() (addresses []netip.AddrPort) {
	for _, p := range a.patterns {
		if address, ok := p.Loopback(); ok && !slices.Contains(addresses, address) {
			addresses = append(addresses, address)
		}
	}
	return addresses
}

// Forward joins each connection of l to one to address, until ctx ends.
func Forward(ctx context.Context, l net.Listener, address netip.AddrPort) {
	l = netutil.LimitListener(l, maxConnections)
	defer context.AfterFunc(ctx, func() { _ = l.Close() })()
	for {
		client, err := l.Accept()
		if err != nil {
			return
		}
		go func() {
			server, err := new(net.Dialer).DialContext(ctx, "tcp", address.String())
			if err != nil {
				_ = client.Close()
				return
			}
			join(ctx, stream{client, client}, stream{server, server})
		}()
	}
}

// join copies both ways, until the server closes or ctx ends.
func join(ctx context.Context, client, server stream) {
	end := func() { _, _ = client.Close(), server.Close() }
	defer end()
	defer context.AfterFunc(ctx, end)()
	go func() {
		_, _ = io.Copy(server.Conn, client.from)
		if half, ok := server.Conn.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(client.Conn, server.from)
}
