package sandbox

import (
	"context"
	"maps"
	"net/netip"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"example.com/rostrum/internal/attempt/egress"
	"example.com/rostrum/internal/base/tempdir"
)

// proxyAddress is in each process's own network. Its port is above those that Linux hands out.
var proxyAddress = netip.MustParseAddrPort("127.0.0.1:61080")

// maxRefusals bounds the hosts that are named for one process.
const maxRefusals = 20

// Attempt is a sandbox as one attempt's processes have it.
type Attempt struct {
	*Sandbox
	allowed               paths
	home, scratch, caches string
}

// Close removes the attempt's home folder. A nil Attempt has none.
func (a *Attempt) Close() {
	if a != nil {
		tempdir.Remove(a.home)
	}
}

// Environment returns the given one, changed to lead programs to what they may use.
func (a *Attempt) Environment(given []string) (entries []string) {
	env := parseVariables(given)
	a.relocate(env)
	env["HOME"], env["TMPDIR"] = a.home, a.scratch
	if a.allowlist != nil {
		proxy := "http://" + proxyAddress.String()
		for name, value := range (variables{"http_proxy": proxy, "https_proxy": proxy, "all_proxy": proxy, "no_proxy": "localhost,127.0.0.1,0.0.0.0,::1"}) {
			env[name], env[strings.ToUpper(name)] = value, value
		}
		env["NODE_USE_ENV_PROXY"] = "1"
	}
	for _, name := range slices.Sorted(maps.Keys(env)) {
		entries = append(entries, name+"="+env[name])
	}
	return entries
}

// Start is cmd.Start, with the process and all its descendants confined. Call
// stop once they have ended. Until then, refused is told why a host was turned
// away, once for each, and one at a time.
func (a *Attempt) Start(cmd *exec.Cmd, refused func(reason string)) (stop func(), err error) {
	if a.allowlist == nil {
		_, err := start(a.allowed, hasNamespaces(), nil, cmd)
		return func() {}, err
	}
	forwarded := a.allowlist.Loopback()
	listeners, err := start(a.allowed, true, append([]netip.AddrPort{proxyAddress}, forwarded...), cmd)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(context.Background())
	var mu sync.Mutex
	var told []egress.Refusal
	go a.allowlist.Proxy(ctx, listeners[0], func(r egress.Refusal) {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() == nil && len(told) < maxRefusals && !slices.Contains(told, r) {
			told = append(told, r)
			refused(r.Error())
		}
	})
	for i, address := range forwarded {
		go egress.Forward(ctx, listeners[i+1], address)
	}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		cancel()
	}, nil
}
