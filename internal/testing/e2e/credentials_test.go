package e2e

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/e2e/rig"
)

// configuredNATS starts a server from the text of a configuration, and returns its URL.
func configuredNATS(t *testing.T, r *rig.Rig, config string) string {
	t.Helper()
	config = fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream {store_dir: %q, sync_interval: always}\n%s", t.TempDir(), config)
	opts, err := server.ProcessConfigFile(filepath.Join(r.Dir, r.Write("nats.conf", config)))
	if err != nil {
		t.Fatal(err)
	}
	opts.NoLog, opts.NoSigs = true, true
	s, err := server.NewServer(opts)
	if err != nil {
		t.Fatal(err)
	}
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(rig.Patience) {
		t.Fatal("NATS didn't start")
	}
	return "nats://" + s.Addr().String()
}

func serveOnNATS(r *rig.Rig, args ...string) *rig.Process {
	return r.Start(append([]string{"serve", "--listen", "127.0.0.1:0", "--assume-sync"}, args...)...)
}

func TestEachWayOfLoggingInToNATS(t *testing.T) {
	t.Parallel()
	// A pair that was made for this test.
	const seed, public = "SUAFW7VFJTJ3OFGCAD6SCNY5VJWLFOZRAZJN6V2H7ULAV6GACUGBLHHD44", "UACCVV3QP5BZYQNSRVRNO532IW6ABWGLT3B4NRS7CFYHQRQJ5JDYGWQB"
	files := rig.New(t)
	cert, key := certificate(t, files, "127.0.0.1")
	tls := fmt.Sprintf("cert_file: %q, key_file: %q, ca_file: %[1]q", cert, key)
	for name, way := range map[string]struct {
		config         string
		without, flags []string
	}{
		"password": {"authorization {user: u, password: p}", nil, []string{"--user", "u", "--password", "p"}},
		"token":    {"authorization {token: t}", []string{"--token", "wrong"}, []string{"--token", "t"}},
		"nkey":     {"authorization {users: [{nkey: " + public + "}]}", nil, []string{"--nkey", filepath.Join(files.Dir, files.Write("seed", seed))}},
		"certificate": {"tls {" + tls + ", verify: true}", []string{"--tlsca", cert},
			[]string{"--tlsca", cert, "--tlscert", cert, "--tlskey", key}},
		"TLS first": {"tls {" + tls + ", handshake_first: true}", []string{"--tlsfirst"}, []string{"--tlsfirst", "--tlsca", cert}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := rig.New(t)
			r.Env["ROSTRUM_NATS"] = configuredNATS(t, r, way.config)
			serveOnNATS(r, way.without...).Exits(3).Says("the bus")
			serveOnNATS(r, way.flags...).Await("msg=ready")
			r.Executor("worker", append([]string{"--role", "shell,echo"}, way.flags...)...)
			greet(r)
		})
	}
}

func TestExecutorsHaveAnAccountOfTheirOwnOnNATS(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	r.Do(2, "serve", "--listen", "127.0.0.1:0", "--work-user", "work", "--work-password", "p").Says("--nats")
	publish, subscribe := bus.Namespace("").ExecutorSubjects("shell", "echo")
	r.Env["ROSTRUM_NATS"] = configuredNATS(t, r, fmt.Sprintf(`accounts {
		STORE {jetstream: enabled, users: [{user: store, password: p}]}
		WORK {jetstream: enabled, users: [
			{user: work, password: p}
			{user: box, password: p, permissions: {publish: %s, subscribe: %s}}
			{user: mute, password: p, permissions: {publish: {deny: ">"}}}
		]}
	}`, jsonv.Must(publish), jsonv.Must(subscribe)))
	serveOnNATS(r, "--user", "store", "--password", "p", "--work-user", "work", "--work-password", "p").Await("msg=ready")
	r.Executor("worker", "--role", "shell,echo", "--user", "box", "--password", "p")
	greet(r)
	r.Do(2, "token", "create", "box", "--role", "shell").Says("add a user to its configuration")
	r.Command("executor", "--role", "shell", "--user", "mute", "--password", "p").Start().Await("Permissions Violation")
}
