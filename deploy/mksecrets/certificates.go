package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"slices"
	"time"
)

const validYears = 2

// makeCertificates keeps no authority's key, so nothing more can ever be signed.
func makeCertificates(namespace string, hosts []string) (secrets, error) {
	// Loopback is for port forwarding and published ports.
	names := func(services ...string) []string {
		all := []string{"localhost", "127.0.0.1", "::1"}
		for _, s := range services {
			long := s + "." + namespace
			all = append(all, s, long, long+".svc", long+".svc.cluster.local")
		}
		return all
	}
	nats := names("nats", "*.nats")
	server, client := x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth

	var m issuer
	ca, routesCA := m.authority("Rostrum"), m.authority("Rostrum NATS routes")
	s := secrets{
		"ca":               {"ca.crt": ca.pem},
		"orchestrator-tls": m.leaf(ca, "orchestrator", slices.Concat(names("orchestrator"), hosts), server),
		"nats-tls":         m.leaf(ca, "nats", nats, server),
		"keda-tls":         m.leaf(ca, "keda", nil, client),
		"nats-routes-tls":  m.leaf(routesCA, "nats", nats, server, client),
	}
	s["nats-routes-tls"]["ca.crt"] = routesCA.pem
	return s, m.err
}

// issuer makes certificates, and does nothing more after its first error.
type issuer struct{ err error }

type certificate struct {
	parsed      *x509.Certificate
	key         *ecdsa.PrivateKey
	pem, keyPEM string
}

func (m *issuer) authority(name string) certificate {
	return m.sign(certificate{}, &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageCertSign, IsCA: true, MaxPathLenZero: true,
	})
}

func (m *issuer) leaf(by certificate, name string, hosts []string, uses ...x509.ExtKeyUsage) map[string]string {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: name}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	c := m.sign(by, template)
	return map[string]string{"tls.crt": c.pem, "tls.key": c.keyPEM}
}

func (m *issuer) sign(by certificate, template *x509.Certificate) (c certificate) {
	if m.err == nil {
		c, m.err = sign(by, template)
	}
	return c
}

// sign gives template a new key. An authority signs for itself.
func sign(by certificate, template *x509.Certificate) (certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return certificate{}, err
	}
	if template.IsCA {
		by = certificate{parsed: template, key: key}
	}
	// An hour back, for clocks that run behind this one.
	template.NotBefore = time.Now().Add(-time.Hour)
	template.NotAfter = template.NotBefore.AddDate(validYears, 0, 0)
	template.BasicConstraintsValid = true
	der, err := x509.CreateCertificate(rand.Reader, template, by.parsed, key.Public(), by.key)
	if err != nil {
		return certificate{}, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return certificate{}, err
	}
	parsed, err := x509.ParseCertificate(der)
	return certificate{parsed: parsed, key: key, pem: encode("CERTIFICATE", der), keyPEM: encode("PRIVATE KEY", keyDER)}, err
}

func encode(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
