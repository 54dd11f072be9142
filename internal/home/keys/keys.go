// Package keys reads and writes the Ed25519 keys that seal ledgers, in the PEM
// forms that OpenSSL uses.
package keys

import (
	"bytes"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"

	"example.com/rostrum/internal/base/textenc"
)

// Generate returns a new private key.
func Generate() []byte {
	_, key, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
}

// EncodePublic returns the public half of key.
func EncodePublic(key ed25519.PrivateKey) []byte {
	der, _ := x509.MarshalPKIXPublicKey(key.Public()) // it knows this type of key
	return pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: der})
}

// asUTF8 undoes what an editor or PowerShell did to a key's file. What is not text holds no key.
func asUTF8(data []byte) []byte {
	text, _ := textenc.Decode(data)
	return text
}

// ParsePrivate reads what Generate wrote.
func ParsePrivate(data []byte) (ed25519.PrivateKey, error) {
	if block, _ := pem.Decode(asUTF8(data)); block != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if key, ok := parsed.(ed25519.PrivateKey); ok {
			return key, nil
		}
	}
	return nil, errors.New("not an Ed25519 private key in PEM")
}

// ParsePublic reads a public key in PEM or in hex, or takes it from a private key.
func ParsePublic(data []byte) (ed25519.PublicKey, error) {
	data = asUTF8(data)
	if raw, err := hex.DecodeString(string(bytes.TrimSpace(data))); err == nil && len(raw) == ed25519.PublicKeySize {
		return raw, nil
	}
	var parsed any
	if private, err := ParsePrivate(data); err == nil {
		parsed = private.Public()
	} else if block, _ := pem.Decode(data); block != nil {
		parsed, _ = x509.ParsePKIXPublicKey(block.Bytes)
	}
	if key, ok := parsed.(ed25519.PublicKey); ok {
		return key, nil
	}
	return nil, errors.New("not an Ed25519 public key, in PEM or as 64 hex digits")
}
