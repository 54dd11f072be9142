package main

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/rostrum/internal/home/keys"
)

// roles each have a user in nats.conf.
var roles = []string{"agent", "echo", "shell"}

// secrets are Kubernetes Secrets: by name, the values of each one's keys.
type secrets map[string]map[string]string

// password begins with a letter, because NATS parses a variable's value, and
// takes one that begins with a digit for a number.
func password() string { return "p" + rand.Text() }

// generate returns the folder's files by name.
func generate(namespace string, hosts []string) (map[string]string, error) {
	certificates, err := makeCertificates(namespace, hosts)
	if err != nil {
		return nil, err
	}
	signingKey := keys.Generate()
	parsed, err := keys.ParsePrivate(signingKey)
	if err != nil {
		return nil, err
	}
	token, store, dispatcher, executor := password(), password(), password(), password()
	credentials := secrets{
		"nats":         {"STORE_PASSWORD": store, "DISPATCHER_PASSWORD": dispatcher, "SYSTEM_PASSWORD": password()},
		"orchestrator": {"NATS_PASSWORD": store, "NATS_WORK_PASSWORD": dispatcher, "ROSTRUM_TOKEN": token},
		"signing-key":  {"key.pem": string(signingKey)},
	}
	for _, role := range roles {
		own := password()
		credentials["nats"]["EXECUTOR_"+strings.ToUpper(role)+"_PASSWORD"] = own
		credentials["executor-"+role] = map[string]string{"NATS_PASSWORD": own}
	}
	files := map[string]string{
		".gitignore":               "*\n",
		"admin-token":              token + "\n",
		"ca.crt":                   certificates["ca"]["ca.crt"],
		"signing-key.pem.pub":      string(keys.EncodePublic(parsed)),
		"compose/orchestrator.env": fmt.Sprintf("ROSTRUM_TOKEN=%s\nROSTRUM_EXECUTOR_PASSWORD=%s\n", token, executor),
		"compose/executor.env":     fmt.Sprintf("NATS_PASSWORD=%s\n", executor),
		"compose/signing-key.pem":  string(signingKey),
		"compose/tls.crt":          certificates["orchestrator-tls"]["tls.crt"],
		"compose/tls.key":          certificates["orchestrator-tls"]["tls.key"],
	}
	// Two files, so that certificates can be renewed while all else stays.
	for name, s := range map[string]secrets{"credentials": credentials, "certificates": certificates} {
		if files["kubernetes/"+name+".yaml"], err = s.manifests(namespace); err != nil {
			return nil, err
		}
	}
	return files, nil
}

func (s secrets) manifests(namespace string) (string, error) {
	var documents []string
	for _, name := range slices.Sorted(maps.Keys(s)) {
		document, err := yaml.Marshal(map[string]any{
			"apiVersion": "v1", "kind": "Secret", "stringData": s[name],
			"metadata": map[string]string{"name": name, "namespace": namespace},
		})
		if err != nil {
			return "", err
		}
		documents = append(documents, string(document))
	}
	return strings.Join(documents, "---\n"), nil
}
