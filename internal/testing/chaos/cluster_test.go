//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

// A program is what a member runs.
type program string

const (
	server       program = "NATS server"
	orchestrator program = "orchestrator"
	executor     program = "executor"
)

// member is one place in the cluster, which a new process fills after each death.
type member struct {
	name    string
	process atomic.Pointer[rig.Process]
	start   func() *rig.Process
	ready   func() bool
	// links are all of its connections to NATS servers; a server's include its
	// clients', and routes are only those to its peers.
	links, routes []*rig.Proxy
	// down is set from a signal that ends the process until the restart.
	down bool
	// struck is set for as long as a fault keeps it from its work.
	struck atomic.Bool
}

func (m *member) restart() {
	m.process.Store(m.start())
	m.down = false
}

const (
	executors    = 6
	streamPrefix = "ROSTRUM_default_"
)

type cluster struct {
	*rig.Rig
	t       *testing.T
	servers []*rig.NATS
	members map[program][]*member
	// apis has a client of each orchestrator.
	apis []*client.Client
}

func startCluster(t *testing.T) *cluster {
	c := &cluster{Rig: rig.New(t), t: t, members: map[program][]*member{}}
	t.Cleanup(c.killOrphans)
	c.servers = c.Cluster()
	for i, n := range c.servers {
		m := &member{name: fmt.Sprint("nats", i), start: n.Start, ready: n.Healthy, links: slices.Clone(n.Routes), routes: n.Routes}
		m.process.Store(n.Process())
		c.members[server] = append(c.members[server], m)
	}
	for i := range 2 {
		m, urls := c.join(orchestrator, i)
		// The lease is short, so that about half of the faults outlast it.
		m.start = func() *rig.Process { return c.Replica(urls, "--lease", "3s") }
		m.ready = func() bool { return m.process.Load().APIAddr() != "" }
		front := c.Proxy(func() string { return m.process.Load().APIAddr() })
		api, err := client.New(client.Config{Server: "http://" + front.Addr(), Token: rig.AdminToken})
		expect.NoError(c.t, err)
		c.apis = append(c.apis, api)
		m.restart()
	}
	for i := range executors {
		m, urls := c.join(executor, i)
		m.start = func() *rig.Process {
			return c.Command("executor", "--name", m.name, "--nats", urls, "--role", "shell", "--slots", "4", "--drain", "500ms").Start()
		}
		m.ready = func() bool { return strings.Contains(m.process.Load().Stderr(), "msg=serving") }
		m.restart()
	}
	for _, m := range slices.Concat(c.members[orchestrator], c.members[executor]) {
		c.Until(m.name+" to start", m.ready)
	}
	c.checkNoDirectRoute()
	return c
}

// join adds a member that has a proxy of its own to each server, and returns their URLs.
func (c *cluster) join(to program, i int) (*member, string) {
	m := &member{name: fmt.Sprint(to, i)}
	var urls []string
	for j, n := range c.servers {
		p, peer := c.Proxy(n.Addr), c.members[server][j]
		m.links, peer.links = append(m.links, p), append(peer.links, p)
		urls = append(urls, "nats://"+p.Addr())
	}
	c.members[to] = append(c.members[to], m)
	return m, strings.Join(urls, ",")
}

func (c *cluster) checkNoDirectRoute() {
	for _, n := range c.servers {
		nc, err := nats.Connect(n.URL())
		expect.NoError(c.t, err)
		found := nc.DiscoveredServers()
		nc.Close()
		if len(found) > 0 {
			c.t.Fatalf("clients could go round the proxies, to %v", found)
		}
	}
}

// checkAlive insists that no process ends unless it is told to.
func (c *cluster) checkAlive() {
	for _, members := range c.members {
		for _, m := range members {
			if status, ended := m.process.Load().Ended(); ended && !m.down {
				log := m.process.Load().Stderr()
				c.t.Fatalf("%s ended of its own accord, with status %d:\n%s", m.name, status, log[max(0, len(log)-4000):])
			}
		}
	}
}

// awaitIdle waits until nothing is left of the runs but their records.
func (c *cluster) awaitIdle() {
	for _, m := range c.members[orchestrator] {
		m.process.Load().AwaitReady()
	}
	c.Until("every executor to be idle", func() bool {
		listed, err := c.apis[0].Executors(c.t.Context())
		return err == nil && len(listed) == executors && !slices.ContainsFunc(listed, func(e runs.Executor) bool { return e.Busy > 0 })
	})
	c.Until("every script and its children to end", func() bool { return len(c.liveScripts()) == 0 })

	nc, err := nats.Connect(c.servers[0].URL())
	expect.NoError(c.t, err)
	defer nc.Close()
	js, err := jetstream.New(nc)
	expect.NoError(c.t, err)
	c.Until("the work queue to drain", func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), 2*time.Second)
		defer cancel()
		work, err := js.Stream(ctx, streamPrefix+"WORK")
		return err == nil && work.CachedInfo().State.Msgs == 0
	})
}

// liveScripts has the command line of each process that works in the executors' folder and is no member.
// Ids that the scripts logged would not do: the long form uses them all up, and then threads of the members get them.
func (c *cluster) liveScripts() map[int]string {
	dir, err := filepath.EvalSymlinks(c.Dir)
	expect.NoError(c.t, err)
	processes, err := os.ReadDir("/proc")
	expect.NoError(c.t, err)
	live := map[int]string{}
	for _, p := range processes {
		pid, _ := strconv.Atoi(p.Name())
		if cwd, _ := os.Readlink("/proc/" + p.Name() + "/cwd"); pid > 0 && cwd == dir {
			command, _ := os.ReadFile("/proc/" + p.Name() + "/cmdline")
			live[pid] = strings.ReplaceAll(string(command), "\x00", " ")
		}
	}
	for _, members := range c.members {
		for _, m := range members {
			delete(live, m.process.Load().Cmd.Process.Pid)
		}
	}
	return live
}

// killOrphans keeps a failed test from leaving scripts behind.
func (c *cluster) killOrphans() {
	for pid, command := range c.liveScripts() {
		c.t.Logf("process %d was left: %s", pid, command)
		_ = syscall.Kill(pid, syscall.SIGKILL)
	}
}
