// Command mksecrets makes every password, key and certificate that the
// Kubernetes manifests and the compose file need, in a new folder.
//
//	go run ./deploy/mksecrets [-namespace NS] [-host NAME]... DIR
package main

import (
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"example.com/rostrum/internal/home/keys"
)

const label = `[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?`

var (
	validNamespace = regexp.MustCompile(`^` + label + `$`)
	validHost      = regexp.MustCompile(`^(?i)` + label + `(\.` + label + `)*$`)
)

func main() {
	namespace := "rostrum"
	var hosts []string
	flag.Func("namespace", "the Kubernetes `namespace` (default "+namespace+")", func(s string) error {
		namespace = s
		if !validNamespace.MatchString(s) {
			return errors.New("use lower-case letters, digits and -")
		}
		return nil
	})
	flag.Func("host", "a further `name` or IP address for the API's certificate; repeatable", func(s string) error {
		hosts = append(hosts, s)
		if !validHost.MatchString(s) && net.ParseIP(s) == nil {
			return errors.New("give a host name or an IP address, with no scheme or port")
		}
		return nil
	})
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage: mksecrets [-namespace NS] [-host NAME]... DIR")
		flag.PrintDefaults()
	}
	flag.Parse()
	if flag.NArg() != 1 {
		flag.Usage()
		os.Exit(2)
	}
	files, err := generate(namespace, hosts)
	if err == nil {
		err = write(flag.Arg(0), files)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "mksecrets:", err)
		os.Exit(1)
	}
	fmt.Fprintf(os.Stderr, "Made %s. Keep a copy somewhere safe: it can't be made again.\n", flag.Arg(0))
}

// write fills a folder that must not exist yet, or leaves nothing behind.
func write(dir string, files map[string]string) error {
	if err := os.Mkdir(dir, 0o700); errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and its secrets may be in use: name a new folder", dir)
	} else if err != nil {
		return err
	}
	for name, content := range files {
		// Compose mounts these as they are, for a user who isn't their owner.
		// The folder's own mode keeps this machine's other users out.
		mode := fs.FileMode(0o600)
		if ext := filepath.Ext(name); ext == ".crt" || ext == ".key" || ext == ".pem" {
			mode = 0o644
		}
		path := filepath.Join(dir, name)
		// Chmod, because the umask may have narrowed the mode.
		err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), mode), os.Chmod(path, mode))
		if err != nil {
			return errors.Join(err, os.RemoveAll(dir))
		}
	}
	return nil
}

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
		files["kubernetes/"+name+".yaml"], err = s.manifests(namespace)
		if err != nil {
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
