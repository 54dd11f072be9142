// Package sandbox confines child processes on Linux: their files with Landlock,
// and their network with a namespace. It needs no cgo, no privileges and no help
// from main, and leaves the calling process unconfined.
package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/attempt/egress"
)

// optOut ends every error that says that confinement can't be had.
const optOut = "set `sandbox: none` on the role to run without confinement"

// ErrUnavailable is in every error that says that this system can't enforce a policy.
var ErrUnavailable = errors.New("commands can't be confined here")

// Policy says what a process may touch. With the zero value it writes only in
// its own folders, reads all but its user's private ones, and has no network.
type Policy struct {
	// Writable are further folders and files that it may change, and Readable
	// private ones that it may read. They must exist.
	Writable, Readable []string
	// Hidden are those that it may not read, whatever Readable says, and need not
	// exist. One may hold a writable folder, which stays usable, but can't lie in one.
	Hidden []string
	// Programs can be run wherever they are installed, as those on PATH can.
	Programs []string
	// Hosts are patterns of those that it reaches through a proxy.
	Hosts []string
	// OpenNetwork leaves it this process's network.
	OpenNetwork bool
}

// Sandbox is a policy whose paths have been resolved, once, so that no link that
// a confined process makes can widen it.
type Sandbox struct {
	policy    Policy
	paths     paths
	caches    string            // the folder that holds every role's caches, or empty
	allowlist *egress.Allowlist // nil if the network is open
}

// paths are absolute, and have no symbolic links.
type paths struct {
	writable, readable, hidden []string
	// closed can't be read, except for the readable paths and the tools in them. The logins among tools stay closed.
	closed, tools, logins []string
}

// Check reports whether this system can confine a process's files.
func Check() error {
	if _, err := landlockVersion(); err != nil {
		return fmt.Errorf("%w (%w): use Linux 6.2 or later with Landlock enabled, or %s", ErrUnavailable, err, optOut)
	}
	return nil
}

func noNamespace(cause error) error {
	return fmt.Errorf("%w: the system gives them no network of their own (%w). Allow user and network namespaces, "+
		"or set `network: true` on the role to leave them the executor's network", ErrUnavailable, cause)
}

// New fails if p itself is at fault. Sandbox.Check tells whether the system can enforce it.
func New(p Policy) (s *Sandbox, err error) {
	s = &Sandbox{policy: p}
	if users, err := os.UserCacheDir(); err == nil {
		s.caches = filepath.Join(Resolve(users), "rostrum", "sandbox")
	}
	if !p.OpenNetwork {
		if s.allowlist, err = egress.New("network", p.Hosts); err != nil {
			return nil, err
		}
	}
	for _, path := range p.Hidden {
		if path != "" {
			s.paths.hidden = append(s.paths.hidden, Resolve(path))
		}
	}
	if s.paths.writable, err = resolveAll("writable", p.Writable); err != nil {
		return nil, err
	}
	if s.paths.readable, err = resolveAll("readable", p.Readable); err != nil {
		return nil, err
	}
	return s, s.paths.checkWritable(s.paths.writable...)
}

func resolveAll(key string, given []string) (resolved []string, err error) {
	for _, path := range given {
		if _, err := os.Stat(path); err != nil {
			return nil, fmt.Errorf("a %s path can't be used (%w): create it, or take it out of `%[1]s`", key, err)
		}
		resolved = append(resolved, Resolve(path))
	}
	return resolved, nil
}

// checkWritable refuses folders that hold a hidden path: Landlock only grants,
// and a grant on a folder covers all below it.
func (p paths) checkWritable(folders ...string) error {
	for _, folder := range folders {
		for _, hidden := range slices.Concat(p.hidden, homes()) {
			if Within(hidden, folder) {
				return fmt.Errorf("%s must be kept from commands, but lies in %s, where they may write: move one of the two, or %s", hidden, folder, optOut)
			}
		}
	}
	return nil
}

// Check reports whether this system can enforce s. Only starting a process shows that.
func (s *Sandbox) Check() error {
	if err := Check(); err != nil || s.allowlist == nil {
		return err
	}
	return tryNamespaces([]netip.AddrPort{proxyAddress})
}

func tryNamespaces(addresses []netip.AddrPort) error {
	cmd := exec.Command("/bin/sh", "-c", ":")
	listeners, err := start(paths{}, true, addresses, cmd)
	if err != nil {
		return err
	}
	for _, l := range listeners {
		_ = l.Close()
	}
	return cmd.Wait()
}

// hasNamespaces reports whether the system allows them. A process with an open network runs without them if not.
var hasNamespaces = sync.OnceValue(func() bool { return tryNamespaces(nil) == nil })

// Describe tells a model what its commands can reach. It names no path of an
// attempt's, so that providers' caches hold across attempts.
func (s *Sandbox) Describe() string {
	list := func(first string, more []string) string { return strings.Join(append([]string{first}, more...), ", ") }
	text := "It can write only in " + list("the working directory, $TMPDIR (use that, not /tmp), a $HOME of its own, the usual caches", s.policy.Writable) +
		". Of the user's home folder it can read only " + list("the toolchains", s.policy.Readable) +
		": a person can open more under the role's `readable`."
	switch {
	case s.allowlist == nil:
		return text + " It can use the network."
	case len(s.policy.Hosts) == 0:
		return text + " It has no network, so it can download nothing, but each call has a loopback of its own."
	}
	return text + " Each call has a loopback of its own, and no network but the proxy in $HTTPS_PROXY. " + s.allowlist.Describe()
}

// Open prepares for the processes of one attempt, which work in dir and may also
// write in scratch, their $TMPDIR. Attempts share caches if their tasks have one role
// and one source.
func (s *Sandbox) Open(t bus.Task, dir, scratch string) (*Attempt, error) {
	if err := Check(); err != nil {
		return nil, err
	}
	dir = Resolve(dir)
	if err := s.paths.checkWritable(dir); err != nil {
		return nil, err
	}
	home, err := os.MkdirTemp(filepath.Dir(scratch), "rostrum-home-")
	if err != nil {
		return nil, fmt.Errorf("make the sandbox's home folder: %w", err)
	}
	writable := append(slices.Clone(s.paths.writable), dir, Resolve(scratch), Resolve(home))
	a := &Attempt{Sandbox: s, home: home, scratch: scratch, caches: cmp.Or(s.findCaches(t, writable), Resolve(home))}
	writable = append(writable, a.caches)
	// What lies in a writable folder needs no grant, and may have become a link.
	covered := func(path string) bool { return withinAny(filepath.Dir(path), writable) }
	a.allowed = paths{
		writable: slices.DeleteFunc(slices.Clone(writable), covered),
		readable: slices.DeleteFunc(slices.Clone(s.paths.readable), covered),
		hidden:   s.paths.hidden, closed: privateFolders(),
	}
	closed := func(path string) bool { return withinAny(path, a.allowed.closed) && !withinAny(path, s.paths.hidden) }
	for _, path := range gitPaths(dir, writable) {
		if closed(path) {
			a.allowed.readable = append(a.allowed.readable, path)
		}
	}
	tools := toolchains(s.policy.Programs, writable)
	for _, path := range tools {
		path = Resolve(path)
		if closed(path) {
			a.allowed.tools = append(a.allowed.tools, path)
			a.allowed.logins = append(a.allowed.logins, loginFiles(path)...)
		}
	}
	if err := a.fillHome(slices.Concat(s.policy.Writable, s.policy.Readable, tools)); err != nil {
		a.Close()
		return nil, fmt.Errorf("make the sandbox's home folder: %w", err)
	}
	return a, nil
}
