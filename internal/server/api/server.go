package api

import (
	"io"
	"log"
	"net"
	"net/http"
	"time"

	"golang.org/x/net/netutil"
)

// Bounds on what any one client, or all of them, can tie up.
const (
	maxConnections = 4096
	maxHeaderBytes = 64 << 10
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 2 * time.Minute
	idleTimeout    = time.Minute
	// writeTimeout is for each megabyte, so that it stops a stalled reader and not a long stream.
	writeTimeout = time.Minute
	maxWait      = 5 * time.Minute
	// At most largeBodies bodies of over largeBody bytes are read and parsed at once.
	largeBody   = 1 << 20
	largeBodies = 2
	diffsAtOnce = 2
)

// discardLog drops what net/http would say about clients that hang up or fail a handshake.
var discardLog = log.New(io.Discard, "", 0)

// NewServer returns a server with the API's timeouts. Give it a Bounded listener.
func NewServer(h http.Handler, errors *log.Logger) *http.Server {
	return &http.Server{
		Handler: h, ErrorLog: errors, MaxHeaderBytes: maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout,
	}
}

// Bounded limits the number of l's connections, and how long a write to one may block.
func Bounded(l net.Listener) net.Listener {
	return boundedListener{netutil.LimitListener(l, maxConnections)}
}

type boundedListener struct{ net.Listener }

func (l boundedListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return boundedConn{c}, nil
}

type boundedConn struct{ net.Conn }

func (c boundedConn) Write(p []byte) (written int, err error) {
	for err == nil && written < len(p) {
		var n int
		_ = c.SetWriteDeadline(time.Now().Add(writeTimeout)) // if it fails, so does the write
		n, err = c.Conn.Write(p[written:min(len(p), written+1<<20)])
		written += n
	}
	return written, err
}
