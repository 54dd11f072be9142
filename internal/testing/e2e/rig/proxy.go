package rig

import (
	"net"
	"sync"

	"example.com/rostrum/internal/testing/expect"
)

// Flow is what a broken Proxy does with traffic.
type Flow int

// The flows.
const (
	// Cut closes every connection, and each new one.
	Cut Flow = iota
	// Held is a black hole: nothing passes, not even a close. As with TCP, what
	// was sent meanwhile arrives when the way is open again, however late.
	Held
)

// Proxy is a loopback address that outlives the restarts of the process behind
// it, and a piece of network that can fail.
type Proxy struct {
	listener net.Listener
	target   func() string
	running  sync.WaitGroup

	mu      sync.Mutex
	changed *sync.Cond
	faults  map[Flow]int
	conns   map[net.Conn]bool
}

// Proxy passes each connection to what target then returns, which is "" while nothing listens.
func (r *Rig) Proxy(target func() string) *Proxy {
	r.t.Helper()
	listener, err := net.Listen("tcp", anyPort)
	expect.NoError(r.t, err)
	p := &Proxy{listener: listener, target: target, faults: map[Flow]int{}, conns: map[net.Conn]bool{}}
	p.changed = sync.NewCond(&p.mu)
	p.running.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.running.Go(func() { p.serve(conn) })
		}
	})
	r.t.Cleanup(func() {
		_ = listener.Close()
		p.Break(Cut)
		p.running.Wait()
	})
	return p
}

// Addr is the proxy's HOST:PORT.
func (p *Proxy) Addr() string { return p.listener.Addr().String() }

// Break begins a fault. Faults may overlap, and the way is open once all are mended.
func (p *Proxy) Break(flow Flow) (mend func()) {
	p.count(flow, 1)
	return func() { p.count(flow, -1) }
}

func (p *Proxy) count(flow Flow, n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[flow] += n
	if p.faults[Cut] > 0 {
		for conn := range p.conns {
			_ = conn.Close()
		}
	}
	p.changed.Broadcast()
}

// passable waits out a black hole, and reports whether the way is then open.
func (p *Proxy) passable() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.faults[Held] > 0 && p.faults[Cut] == 0 {
		p.changed.Wait()
	}
	return p.faults[Cut] == 0
}

func (p *Proxy) track(conn net.Conn) (release func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.conns[conn] = true
	if p.faults[Cut] > 0 {
		_ = conn.Close()
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.conns, conn)
		_ = conn.Close()
	}
}

func (p *Proxy) serve(near net.Conn) {
	defer p.track(near)()
	if !p.passable() {
		return
	}
	target := p.target()
	if target == "" {
		return
	}
	far, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer p.track(far)()
	var back sync.WaitGroup
	back.Go(func() { p.pump(near, far) })
	p.pump(far, near)
	back.Wait()
}

func (p *Proxy) pump(to, from net.Conn) {
	defer to.Close()
	for buf := make([]byte, 32<<10); ; {
		n, err := from.Read(buf)
		if !p.passable() || err != nil {
			return
		}
		if _, err := to.Write(buf[:n]); err != nil {
			return
		}
	}
}
