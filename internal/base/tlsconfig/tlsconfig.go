// Package tlsconfig decides when a connection must be encrypted, and whom it trusts.
package tlsconfig

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
)

// CleartextHint ends the refusal of an unencrypted connection.
const CleartextHint = "or pass --allow-cleartext (ROSTRUM_ALLOW_CLEARTEXT=1) if the network is trusted"

// NeedsTLS reports whether traffic for host would leave this machine, and
// nobody has allowed that in clear text. No name is looked up, so any but
// localhost counts as elsewhere.
func NeedsTLS(host string, allowed bool) bool {
	byVariable, _ := strconv.ParseBool(os.Getenv("ROSTRUM_ALLOW_CLEARTEXT"))
	return !allowed && !byVariable && !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
}

// Trusting trusts only the certificate authorities in a PEM file.
func Trusting(file string) (*tls.Config, error) {
	data, err := os.ReadFile(file)
	if err != nil {
		return nil, fmt.Errorf("read the certificate authority: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(data) {
		return nil, fmt.Errorf("%s holds no certificate in PEM", file)
	}
	return &tls.Config{RootCAs: pool}, nil
}

// Fingerprint identifies a certificate by its DER bytes.
func Fingerprint(der []byte) string {
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:])
}

// Pinned trusts exactly one certificate, whatever names it is for. It lets a
// process on the server's own machine reach it over loopback.
func Pinned(fingerprint func() string) *tls.Config {
	return &tls.Config{
		InsecureSkipVerify: true, // the pin takes the place of the chain and the name
		VerifyConnection: func(state tls.ConnectionState) error {
			if Fingerprint(state.PeerCertificates[0].Raw) != fingerprint() {
				return errors.New("the server's certificate is not the one that the data folder names")
			}
			return nil
		},
	}
}
