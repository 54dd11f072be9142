// Command mksecrets makes every password, key and certificate that the
// Kubernetes manifests and the compose file need, in a new folder.
//
//	go run ./deploy/mksecrets [-namespace NS] [-host NAME]... DIR
package main

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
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
