package streams

import (
	"context"
	"crypto/rand"
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/natsbus"
)

const (
	tunnelOpenWait = time.Second
	// A packet is acknowledged only once it has been read, so this also bounds a slow reader.
	tunnelSendWait = time.Minute
	// A quiet connection sends an empty packet this often, in case the other end's Close was lost.
	tunnelProbe  = 3 * time.Second
	tunnelPacket = 128 << 10
)

// Tunnel carries connections between orchestrators over the bus, so that a
// standby can pass API calls to the owner without knowing its address or certificate.
// It is the net.Listener of the connections that others open to it.
type Tunnel struct {
	conn     *natsbus.Conn
	name     string
	ctx      context.Context
	cancel   context.CancelFunc
	accepted chan net.Conn
	ends     sync.Map // the tunnel's own end of each connection, by id
}

// packet is one request of a tunnel. Each direction has one in flight at a
// time, which keeps them in order and holds a fast writer back.
type packet struct {
	Conn string `json:"conn"`
	// Opener is set on a connection's first packet.
	Opener string `json:"opener,omitempty"`
	Data   []byte `json:"data,omitempty"`
	Close  bool   `json:"close,omitempty"`
}

var errTunnelClosed = errors.New("the other orchestrator has closed the connection")

// OpenTunnel listens under a replica's name.
func (s *Storage) OpenTunnel(name string) (*Tunnel, error) {
	t := &Tunnel{conn: s.conn, name: name, accepted: make(chan net.Conn)}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	return t, s.conn.Subscribe(context.WithoutCancel(t.ctx), s.conn.NS.Subject(tunnelToken, name), func(m *nats.Msg) {
		go func() {
			var p packet
			_ = m.Respond(pack.Marshal(pack.Unmarshal(m.Data, &p) == nil && t.receive(p)))
		}()
	})
}

func (t *Tunnel) receive(p packet) bool {
	if wire.IsName(p.Opener) {
		c := t.open(context.WithoutCancel(t.ctx), p.Opener, p.Conn)
		select {
		case t.accepted <- c:
			return true
		case <-t.ctx.Done():
			_ = c.Close()
			return false
		}
	}
	found, ok := t.ends.Load(p.Conn)
	if !ok {
		return false
	}
	end := found.(net.Conn)
	if p.Close {
		return end.Close() == nil
	}
	if len(p.Data) > 0 {
		// What comes after this side has closed is dropped. Refusing it would make the
		// sender close too, and lose our last packet if that is still on its way.
		_, _ = end.Write(p.Data)
	}
	return true
}

// open returns a connection whose writes go to peer, and which closes when ctx ends.
func (t *Tunnel) open(ctx context.Context, peer, id string) net.Conn {
	user, end := net.Pipe()
	t.ends.Store(id, end)
	go func() {
		defer context.AfterFunc(ctx, func() { _ = end.Close() })()
		for buf := make([]byte, tunnelPacket); ; {
			_ = end.SetReadDeadline(time.Now().Add(tunnelProbe)) // if it fails, so does the read
			n, err := end.Read(buf)
			wait := tunnelSendWait
			if errors.Is(err, os.ErrDeadlineExceeded) {
				err, wait = nil, natsbus.RequestTimeout
			}
			if err != nil || t.send(ctx, peer, packet{Conn: id, Data: buf[:n]}, wait) != nil {
				break
			}
		}
		_ = end.Close()
		t.ends.Delete(id)
		_ = t.conn.NC.Publish(t.conn.NS.Subject(tunnelToken, peer), pack.Marshal(packet{Conn: id, Close: true}))
	}()
	return user
}

func (t *Tunnel) send(ctx context.Context, peer string, p packet, wait time.Duration) error {
	ctx, cancel := t.conn.Within(ctx, wait)
	defer cancel()
	reply, err := t.conn.NC.RequestWithContext(ctx, t.conn.NS.Subject(tunnelToken, peer), pack.Marshal(p))
	var taken bool
	if err == nil {
		err = pack.Unmarshal(reply.Data, &taken)
	}
	if err == nil && !taken {
		return errTunnelClosed
	}
	return natsbus.Cause(ctx, err)
}

// Dial connects to the replica named peer. The connection closes when ctx ends.
func (t *Tunnel) Dial(ctx context.Context, peer string) (net.Conn, error) {
	id := rand.Text()
	c := t.open(ctx, peer, id)
	if err := t.send(ctx, peer, packet{Conn: id, Opener: t.name}, tunnelOpenWait); err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// Accept returns the next connection from another replica.
func (t *Tunnel) Accept() (net.Conn, error) {
	select {
	case c := <-t.accepted:
		return c, nil
	case <-t.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Close stops accepting. Open connections last as long as the one to the bus.
func (t *Tunnel) Close() error {
	t.cancel()
	return nil
}

// Addr is the replica's name.
func (t *Tunnel) Addr() net.Addr { return &net.UnixAddr{Net: "nats", Name: t.name} }
