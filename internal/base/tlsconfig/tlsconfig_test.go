package tlsconfig_test

import (
	"crypto/tls"
	"crypto/x509"
	"testing"

	"example.com/rostrum/internal/base/tlsconfig"
)

func TestOnlyLoopbackNeedsNoTLS(t *testing.T) {
	t.Setenv("ROSTRUM_ALLOW_CLEARTEXT", "0")
	for host, want := range map[string]bool{
		"127.0.0.1": false, "127.8.8.8": false, "::1": false, "LocalHost": false,
		"": true, "0.0.0.0": true, "::": true, "192.0.2.1": true, "localhost.example": true, "127.0.0.1.example": true,
	} {
		if tlsconfig.NeedsTLS(host, false) != want || tlsconfig.NeedsTLS(host, true) {
			t.Errorf("%q: want %v, and false once clear text is allowed", host, want)
		}
	}
	t.Setenv("ROSTRUM_ALLOW_CLEARTEXT", "1")
	if tlsconfig.NeedsTLS("192.0.2.1", false) {
		t.Error("the variable is ignored")
	}
}

func TestPinTrustsOneCertificate(t *testing.T) {
	pin := tlsconfig.Pinned(func() string { return tlsconfig.Fingerprint([]byte("ours")) })
	for der, want := range map[string]bool{"ours": true, "theirs": false} {
		err := pin.VerifyConnection(tls.ConnectionState{PeerCertificates: []*x509.Certificate{{Raw: []byte(der)}}})
		if (err == nil) != want {
			t.Errorf("%s: %v", der, err)
		}
	}
}
