//go:build slow

package e2e

import (
	"maps"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

// monitorsOf gives each server's monitor an address that outlasts its restarts.
func monitorsOf(r *rig.Rig, servers ...*rig.NATS) string {
	var urls []string
	for _, n := range servers {
		urls = append(urls, "http://"+r.Proxy(func() string { return strings.TrimPrefix(n.Monitor(), "http://") }).Addr())
	}
	return strings.Join(urls, ",")
}

// awaitCopies waits until a namespace has so many streams, each with so many copies.
func awaitCopies(t *testing.T, r *rig.Rig, n *rig.NATS, namespace string, streams, copies int) {
	t.Helper()
	nc, err := nats.Connect(n.URL())
	expect.NoError(t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	expect.NoError(t, err)
	found := map[string]int{}
	defer func() { t.Logf("copies in %s: %v", namespace, found) }()
	r.Until("every stream to have its copies", func() bool {
		for info := range js.ListStreams(t.Context(), jetstream.WithStreamListSubject("rostrum."+namespace+".>")).Info() {
			found[info.Config.Name] = info.Config.Replicas
		}
		return slices.Equal(slices.Collect(maps.Values(found)), slices.Repeat([]int{copies}, streams))
	})
}

// The work queue is made when an executor first calls.
const storedStreams, allStreams = 6, 7

func TestStreamsAreRaisedToThreeCopiesAndNeverLowered(t *testing.T) {
	r := parallelRig(t)
	servers := r.Servers(4)
	r.Form(servers...)
	url := servers[0].URL() // which says nothing of how many there are
	work := func(args ...string) (run string) {
		p := r.Replica(url, args...).AwaitReady()
		callThrough(r, p)
		executor := r.Executor("only", "--nats", url, "--role", "echo")
		run = r.Submit(echoPlan)
		r.Do(0, "watch", run)
		r.Do(0, "backup", run+".tar.gz")
		executor.Signal(syscall.SIGTERM).Exits(0)
		p.Signal(syscall.SIGTERM).Exits(0)
		delete(r.Env, "ROSTRUM_SERVER")
		return run
	}
	first := work("--replicas", "1")
	r.Replica(url, "--namespace", "default_b", "--replicas", "1").AwaitReady().Says("has one replica, in a cluster").Kill()
	awaitCopies(t, r, servers[0], "default", allStreams, 1)

	p := r.Replica(url).AwaitReady()
	awaitCopies(t, r, servers[0], "default", allStreams, 3)
	awaitCopies(t, r, servers[0], "default_b", storedStreams, 1)
	callThrough(r, p)
	r.Do(0, "verify", first)
	p.Signal(syscall.SIGTERM).Exits(0)

	work("--replicas", "4")
	work()
	awaitCopies(t, r, servers[0], "default", allStreams, 4)

	r.Do(0, "restore", first+".tar.gz", "--nats", url, "--namespace", "restored")
	awaitCopies(t, r, servers[0], "restored", storedStreams, 3)
	r.Do(2, "restore", first+".tar.gz", "--nats", url, "--replicas", "0").Says("from 1 to 5")
}

func TestSmallClusterHasACopyOnEveryServer(t *testing.T) {
	t.Parallel()
	for _, size := range []int{1, 2} {
		r := rig.New(t)
		var servers []*rig.NATS
		if size == 1 {
			servers = append(servers, r.NATS(rig.SyncAlways))
		} else {
			servers = r.Servers(size)
			r.Form(servers...)
		}
		p := r.Replica(servers[0].URL(), "--nats-monitor", monitorsOf(r, servers...)).AwaitReady()
		r.Executor("only", "--nats", servers[0].URL(), "--role", "echo")
		awaitCopies(t, r, servers[0], "default", allStreams, size)
		if strings.Contains(p.Stderr(), "copies") {
			t.Errorf("%s is not content with %d servers", p, size)
		}
	}
}

func TestServerThatIsDownAtTheStartGetsItsCopies(t *testing.T) {
	r := parallelRig(t)
	servers := r.Cluster()
	url, monitors := "nats://"+r.Proxy(servers[0].Addr).Addr(), monitorsOf(r, servers...)
	// NATS places nothing on a server that it has not heard from since it started.
	for _, n := range servers {
		n.Process().Kill()
	}
	r.Form(servers[:2]...)
	p := r.Replica(url, "--nats-monitor", monitors).AwaitReady()
	awaitCopies(t, r, servers[0], "default", storedStreams, 2)
	r.Form(servers[2])
	awaitCopies(t, r, servers[0], "default", storedStreams, 3)
	p.Signal(syscall.SIGTERM).Exits(0)

	servers[2].Process().Signal(syscall.SIGSTOP)
	p = r.Replica(url, "--nats-monitor", monitors, "--namespace", "later").AwaitReady()
	awaitCopies(t, r, servers[0], "later", storedStreams, 3)

	servers[2].Process().Kill()
	servers[2].StopSyncing()
	servers[2].Start()
	p.Exits(3).Says("sync_interval: always")

	servers[2].Process().Signal(syscall.SIGTERM).Exits(0)
	r.Replica(url, "--namespace", "single", "--replicas", "1").AwaitReady().Signal(syscall.SIGTERM).Exits(0)
	callThrough(r, r.Replica(url, "--namespace", "single", "--nats-monitor", monitors).AwaitReady())
	r.Executor("only", "--nats", url, "--namespace", "single", "--role", "echo")
	r.Do(0, "watch", r.Submit(echoPlan))
	awaitCopies(t, r, servers[0], "single", allStreams, 3)
}

func TestServeRefusesServersThatAreNotKnownToSync(t *testing.T) {
	r := parallelRig(t)
	// The strangers have the same names.
	servers, strangers, lax := r.Cluster(), rig.New(t).Cluster(), rig.New(t).NATS("")
	url, nobody := servers[0].URL(), "http://"+r.Proxy(func() string { return "" }).Addr()
	two := monitorsOf(r, servers[:2]...)

	r.Do(2, "serve", "--nats", url).Says("--nats-monitor", "--assume-sync")
	for _, monitor := range []string{"127.0.0.1:8222", "localhost:8222", "http://", url} {
		r.Do(2, "serve", "--nats", url, "--nats-monitor", two+","+monitor, "--assume-sync").Says("http://HOST:PORT")
	}
	r.Do(2, "serve", "--assume-sync").Says("--nats")
	r.Replica(lax.URL(), "--nats-monitor", lax.Monitor()).Exits(2).Says(lax.Monitor(), "sync_interval: always")
	r.Replica(lax.URL(), "--nats-monitor", lax.Monitor(), "--assume-sync").Exits(2).Says(lax.Monitor(), "sync_interval: always")

	refused := map[*rig.Process]string{}
	for monitors, says := range map[string]string{
		nobody:                             "no monitor shows the server that --nats leads to",
		monitorsOf(r, strangers...):        "no monitor shows the server that --nats leads to",
		two:                                "no monitor shows server nats2",
		two + "," + nobody:                 "no monitor shows server nats2",
		two + "," + servers[1].Monitor():   "no monitor shows server nats2",
		two + "," + strangers[2].Monitor(): "no monitor shows server nats2",
	} {
		refused[r.Replica(url, "--nats-monitor", monitors)] = says
	}
	for p, says := range refused {
		p.Exits(2).Says(says, "--assume-sync")
	}
	awaitCopies(t, r, servers[0], "default", 0, 0)
	r.Replica(url, "--nats-monitor", two+","+nobody, "--assume-sync").AwaitReady().Kill()

	// It would come back unseen.
	servers[2].Process().Kill()
	r.Replica(url, "--nats-monitor", two).Exits(2).Says("2 of JetStream's 3 servers")
}
