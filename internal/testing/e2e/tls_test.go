package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/e2e/rig"
)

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
	if err != nil {
		t.Fatal(err)
	}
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
	t.Parallel()
	r := rig.New(t)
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
	t.Parallel()
	r := rig.New(t)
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
	t.Parallel()
	r := rig.New(t)
	// The port is impossible, so nothing would listen or dial even without the refusal.
	const address = "192.0.2.1:99999"
	r.Do(2, "serve", "--listen", address).Says("clear text", "--listen-cert", "--allow-cleartext")
	r.Do(2, "serve", "--listen", "127.0.0.1:0", "--bus-listen", ":99999").Says("--bus-listen", "clear text")
	r.Do(2, "list", "--server", "http://"+address).Says("clear text", "use https", "--allow-cleartext")
}
