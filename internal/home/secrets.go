package home

import (
	"crypto/ed25519"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"os"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/home/keys"
)

const (
	credentialsFile = "credentials.json"
	keyFile         = "signing-key.pem"
	notifyFile      = "notify-secret"
)

// Credentials are generated once for a folder, and outlive its owners.
type Credentials struct {
	// Token is an admin token of the API.
	Token            string `json:"token"`
	ExecutorPassword string `json:"executor_password"`
}

// Credentials reads the credentials of a folder that has had an owner.
func (f Folder) Credentials() (Credentials, error) {
	return f.parseCredentials(os.ReadFile(f.path(credentialsFile)))
}

// Credentials reads the folder's credentials, or generates them.
func (h *Hold) Credentials() (Credentials, error) {
	return h.parseCredentials(h.readOrMake(credentialsFile, func() []byte {
		return jsonv.Must(Credentials{Token: rand.Text(), ExecutorPassword: rand.Text()})
	}))
}

func (f Folder) parseCredentials(data []byte, err error) (Credentials, error) {
	var c Credentials
	if err != nil {
		return c, err
	}
	if json.Unmarshal(data, &c) != nil || c.Token == "" || c.ExecutorPassword == "" {
		return c, fmt.Errorf("%s is damaged: remove it, and the next orchestrator will make new credentials", f.path(credentialsFile))
	}
	return c, nil
}

// NotifySecret reads the secret that signs the folder's webhooks, or generates it.
func (h *Hold) NotifySecret(generate func() string) (secret, file string, err error) {
	data, err := h.readOrMake(notifyFile, func() []byte { return []byte(generate() + "\n") })
	return string(data), h.path(notifyFile), err
}

// SigningKey reads the key that seals the folder's ledgers, or generates it.
func (h *Hold) SigningKey() (ed25519.PrivateKey, error) {
	data, err := h.readOrMake(keyFile, keys.Generate)
	if err != nil {
		return nil, err
	}
	key, err := keys.ParsePrivate(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", h.path(keyFile), err)
	}
	if _, err := h.readOrMake(keyFile+".pub", func() []byte { return keys.EncodePublic(key) }); err != nil {
		return nil, err
	}
	return key, nil
}
