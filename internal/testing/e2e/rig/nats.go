package rig

import (
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS is a nats-server with JetStream, through any number of restarts. It takes
// new ports each time, since anything may take a port while it is down.
type NATS struct {
	// Routes are the proxies between it and the rest of its cluster, in both directions.
	Routes []*Proxy
	// Name is the server's in its cluster, and Store the folder of its files.
	Name, Store string

	rig     *Rig
	config  string
	process atomic.Pointer[Process]
}

// SyncAlways is the setting with which NATS syncs before it acknowledges.
const SyncAlways = "sync_interval: always"

// NATS starts a lone server, with settings in its jetstream block, and waits until it is ready.
func (r *Rig) NATS(settings string) *NATS {
	r.t.Helper()
	n := &NATS{rig: r}
	n.configure("lone", settings, "")
	n.Start()
	r.Until("NATS to be ready", n.Healthy)
	return n
}

// Cluster starts three servers that sync, and waits until they have a leader.
// They tell neither clients nor each other of an address that would lead round a proxy.
func (r *Rig) Cluster() []*NATS {
	r.t.Helper()
	servers := r.Servers(3)
	r.Form(servers...)
	return servers
}

// Servers configures a cluster as Cluster does, of any size, and starts none of it.
func (r *Rig) Servers(size int) []*NATS {
	r.t.Helper()
	var servers []*NATS
	for range size {
		servers = append(servers, &NATS{rig: r})
	}
	nowhere := r.Proxy(func() string { return "" })
	for i, from := range servers {
		var routes []string
		// Itself included: JetStream takes the cluster's size from the number of routes.
		for _, to := range servers {
			p := r.Proxy(func() string { return to.listening("Listening for route connections on ") })
			routes = append(routes, fmt.Sprintf("%q", "nats://"+p.Addr()))
			if to != from {
				from.Routes, to.Routes = append(from.Routes, p), append(to.Routes, p)
			}
		}
		from.configure(fmt.Sprint("nats", i), SyncAlways, fmt.Sprintf(
			`cluster {name: rig, listen: "127.0.0.1:-1", no_advertise: true, advertise: %q, routes: [%s]}`,
			nowhere.Addr(), strings.Join(routes, ", ")))
	}
	return servers
}

// Form starts a quorum of a cluster's servers, or more, and waits until they have a leader and all their
// routes. A leader needs only the system's route, and messages are lost until an account's is there too.
func (r *Rig) Form(servers ...*NATS) {
	r.t.Helper()
	for _, n := range servers {
		n.Start()
	}
	for _, n := range servers {
		r.Until("the cluster to form", func() bool { return n.Healthy() && n.hasRoutesTo(len(servers)-1) })
	}
}

func (n *NATS) hasRoutesTo(peers int) bool {
	const each = 4 // the system's, and a pool of three that the accounts share
	var routez struct{ Routes []any }
	return answersOK(n.Monitor()+"/routez", &routez) && len(routez.Routes) >= each*peers
}

// StopSyncing makes the server acknowledge before it syncs, from its next start.
func (n *NATS) StopSyncing() {
	n.rig.t.Helper()
	n.rig.Write(n.config, strings.Replace(n.rig.Read(n.config), SyncAlways, "", 1))
}

func (n *NATS) configure(name, jetstream, rest string) {
	n.rig.t.Helper()
	n.Name, n.Store = name, n.rig.t.TempDir()
	n.config = n.rig.Write(name+".conf", fmt.Sprintf(`server_name: %s
listen: "127.0.0.1:-1"
http: "127.0.0.1:-1"
jetstream {
  store_dir: %q
  %s
}
%s
`, name, n.Store, jetstream, rest))
}

// Start starts the server on the store that it had, and doesn't wait for it.
func (n *NATS) Start() *Process {
	n.rig.t.Helper()
	p := n.rig.Command("nats-server", "--config", n.config).Start()
	n.process.Store(p)
	return p
}

// Process is the latest to have been started.
func (n *NATS) Process() *Process { return n.process.Load() }

func (n *NATS) listening(label string) string { return n.Process().Address(label) }

// Addr is the HOST:PORT for clients, or "" while there is none.
func (n *NATS) Addr() string { return n.listening("Listening for client connections on ") }

// URL is Addr, as --nats takes it.
func (n *NATS) URL() string { return "nats://" + n.Addr() }

// Monitor is the URL of the monitoring port.
func (n *NATS) Monitor() string { return "http://" + n.listening("Starting http monitor on ") }

// Healthy reports whether the server takes clients, and has caught up with every stream.
func (n *NATS) Healthy() bool { return n.Addr() != "" && answersOK(n.Monitor()+"/healthz", nil) }

// streamDetail is what a server's monitor shows of one stream.
type streamDetail struct {
	Name    string
	Cluster struct{ Leader string }
	Group   string `json:"stream_raft_group"`
	State   jetstream.StreamState
}

// streams is empty if the server doesn't answer.
func (n *NATS) streams() (all []streamDetail) {
	var jsz struct {
		Accounts []struct {
			Streams []streamDetail `json:"stream_detail"`
		} `json:"account_details"`
	}
	if !answersOK(n.Monitor()+"/jsz?streams=true&raft=true", &jsz) {
		return nil
	}
	for _, account := range jsz.Accounts {
		all = append(all, account.Streams...)
	}
	return all
}

// Leaders returns whom the server takes to lead each stream.
func (n *NATS) Leaders() map[string]string {
	leaders := map[string]string{}
	for _, s := range n.streams() {
		leaders[s.Name] = s.Cluster.Leader
	}
	return leaders
}

// Copy is a server's own copy of a stream.
type Copy struct {
	// Folders are the stream's and its Raft group's, within the store.
	Folders []string
	// Lacks counts the records that it doesn't have, whether they were removed or lost.
	Lacks, Last uint64
}

// Copy returns false if the server doesn't answer, or has no such stream.
func (n *NATS) Copy(stream string) (Copy, bool) {
	for _, s := range n.streams() {
		if s.Name == stream && s.Group != "" {
			folders := []string{"jetstream/$G/streams/" + stream, "jetstream/$SYS/_js_/" + s.Group}
			return Copy{Folders: folders, Lacks: s.State.LastSeq - s.State.Msgs, Last: s.State.LastSeq}, true
		}
	}
	return Copy{}, false
}

// AwaitLead asks until this server leads a stream.
func (n *NATS) AwaitLead(stream string) {
	n.rig.t.Helper()
	n.rig.Until(n.Name+" to lead "+stream, func() bool {
		leads := n.Leaders()[stream] == n.Name
		if !leads {
			n.Lead(stream)
		}
		return leads
	})
}

// Lead asks a stream's leader to hand it to this server, which may not happen.
func (n *NATS) Lead(stream string) {
	addr := n.Addr()
	if addr == "" {
		return
	}
	nc, err := nats.Connect("nats://" + addr)
	if err != nil {
		return
	}
	defer nc.Close()
	_ = nc.PublishRequest("$JS.API.STREAM.LEADER.STEPDOWN."+stream, nats.NewInbox(), fmt.Appendf(nil, `{"placement":{"preferred":%q}}`, n.Name))
	_ = nc.FlushTimeout(time.Second)
}
