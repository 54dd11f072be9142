package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

// configuredNATS starts a server from the text of a configuration, and returns its URL.
func configuredNATS(t *testing.T, r *rig.Rig, config string) string {
	t.Helper()
	config = fmt.Sprintf("listen: \"127.0.0.1:-1\"\njetstream {store_dir: %q, sync_interval: always}\n%s", t.TempDir(), config)
	opts, err := server.ProcessConfigFile(filepath.Join(r.Dir, r.Write("nats.conf", config)))
	expect.NoError(t, err)
	opts.NoLog, opts.NoSigs = true, true
	s, err := server.NewServer(opts)
	expect.NoError(t, err)
	s.Start()
	t.Cleanup(func() { s.Shutdown(); s.WaitForShutdown() })
	if !s.ReadyForConnections(rig.Timeout) {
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
			r := parallelRig(t)
			r.Env["ROSTRUM_NATS"] = configuredNATS(t, r, way.config)
			serveOnNATS(r, way.without...).Exits(3).Says("the bus")
			serveOnNATS(r, way.flags...).Await("msg=ready")
			r.Executor("worker", append([]string{"--role", "shell,echo"}, way.flags...)...)
			greet(r)
		})
	}
}

func TestExecutorsHaveAnAccountOfTheirOwnOnNATS(t *testing.T) {
	r := parallelRig(t)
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

// certificate writes one that is its own authority, and returns its path and its key's.
func certificate(t *testing.T, r *rig.Rig, name string) (cert, key string) {
	t.Helper()
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
		KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature, DNSNames: []string{name},
	}
	if ip := net.ParseIP(name); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	expect.NoError(t, err)
	keyDER, _ := x509.MarshalPKCS8PrivateKey(private)
	write := func(file, kind string, der []byte) string {
		return filepath.Join(r.Dir, r.Write(file, string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))))
	}
	return write(name+".pem", "CERTIFICATE", der), write(name+".key", "PRIVATE KEY", keyDER)
}

func greet(r *rig.Rig) {
	r.Do(0, "run", r.Write("plan.yaml", greeting), "-i", "who=you").Prints("hello you x2\n")
}

func TestTLSFromElsewhereNeedsTheAuthority(t *testing.T) {
	r := parallelRig(t)
	cert, key := certificate(t, r, "127.0.0.1")
	stranger, _ := certificate(t, r, "stranger")
	r.Env["ROSTRUM_TOKEN"], r.Env["ROSTRUM_EXECUTOR_PASSWORD"] = "chosen", "password"
	r.Do(2, "serve", "--listen-cert", cert).Says("--listen-key")
	r.Serve("--listen-cert", cert, "--listen-key", key)
	owner, far := addressesOf(t, r), holderOf(t, r, "chosen")

	far.Do(3, "list").Says("not trusted", "--server-ca")
	far.Do(3, "list", "--server-ca", stranger).Says("not trusted")
	far.Do(2, "list", "--server-ca", key).Says("holds no certificate")
	far.Do(2, "list", "--server", strings.Replace(owner.API, "https", "http", 1))

	far.Env["ROSTRUM_NATS"], far.Env["NATS_USER"], far.Env["NATS_PASSWORD"] = owner.Bus, "executor", "password"
	far.Command("executor", "--role", "shell").Start().Exits(3).Says("certificate", "--tlsca")
	far.Command("executor", "--role", "shell", "--tlsca", stranger).Start().Exits(3).Says("certificate")
	far.Executor("far", "--role", "shell,echo", "--tlsca", cert)
	far.Env["ROSTRUM_CA"] = cert
	greet(far)
}

func TestTLSNeedsNoFlagOnTheServersMachine(t *testing.T) {
	r := parallelRig(t)
	cert, key := certificate(t, r, "first.test")
	server := r.Serve("--listen-cert", cert, "--listen-key", key)
	r.Executor("near", "--role", "shell,echo")
	greet(r)

	server.Kill()
	cert, key = certificate(t, r, "renewed.test")
	r.Serve("--listen-cert", cert, "--listen-key", key)
	greet(r)
}

func TestClearTextBeyondLoopbackIsRefused(t *testing.T) {
	r := parallelRig(t)
	// The port is impossible, so nothing would listen or dial even without the refusal.
	const address = "192.0.2.1:99999"
	r.Do(2, "serve", "--listen", address).Says("clear text", "--listen-cert", "--allow-cleartext")
	r.Do(2, "serve", "--listen", "127.0.0.1:0", "--bus-listen", ":99999").Says("--bus-listen", "clear text")
	r.Do(2, "list", "--server", "http://"+address).Says("clear text", "use https", "--allow-cleartext")
}
