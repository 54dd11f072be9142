// Package egress lets web requests out to the hosts that a role allows, and to no others.
package egress

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/internal/base/hosts"
)

const connectTimeout = 30 * time.Second

// Allowlist is an http.RoundTripper that checks every request, redirects included.
type Allowlist struct {
	key      string
	allow    []string
	patterns []hosts.Pattern
	// named reaches the hosts that the role spelt out. public reaches the others,
	// and uses no proxy, which would hide the address that it has to check.
	named, public *http.Transport
}

// Refusal says that a host is not allowed, and what would allow it.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// New returns the allowlist of the patterns that a role lists under key.
func New(key string, allow []string) (*Allowlist, error) {
	a := &Allowlist{key: key, allow: allow, named: transport(new(net.Dialer), http.ProxyFromEnvironment)}
	a.public = transport(&net.Dialer{Control: a.refusePrivate}, nil)
	for _, text := range allow {
		pattern, err := hosts.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		a.patterns = append(a.patterns, pattern)
	}
	return a, nil
}

func transport(dialer *net.Dialer, proxy func(*http.Request) (*url.URL, error)) *http.Transport {
	dialer.Timeout = connectTimeout
	return &http.Transport{
		DialContext: dialer.DialContext, Proxy: proxy, TLSHandshakeTimeout: connectTimeout,
		DisableKeepAlives: true, MaxResponseHeaderBytes: 256 << 10,
	}
}

// Describe says in a sentence which hosts are allowed.
func (a *Allowlist) Describe() string {
	if len(a.allow) == 0 {
		return "No host is allowed: the role must list some under " + a.key + "."
	}
	return "The only hosts allowed: " + strings.Join(a.allow, ", ") + "."
}

// RoundTrip sends an http or https request, or returns a Refusal.
func (a *Allowlist) RoundTrip(req *http.Request) (*http.Response, error) {
	via, err := a.transportFor(req.URL)
	if err != nil {
		return nil, err
	}
	return via.RoundTrip(req)
}

func (a *Allowlist) transportFor(u *url.URL) (*http.Transport, error) {
	switch {
	case slices.ContainsFunc(a.patterns, func(p hosts.Pattern) bool { return !p.Wild() && p.Matches(u) }):
		return a.named, nil
	case slices.ContainsFunc(a.patterns, func(p hosts.Pattern) bool { return p.Matches(u) }):
		return a.public, nil
	}
	portless := &url.URL{Scheme: u.Scheme, Host: strings.TrimSuffix(u.Host, ":"+u.Port())}
	if slices.ContainsFunc(a.patterns, func(p hosts.Pattern) bool { return p.Matches(portless) }) {
		return nil, Refusal(fmt.Sprintf("the host %.300s is not allowed at that port: the role must list it, with the port, under %s. %s", u.Host, a.key, a.Describe()))
	}
	if len(a.allow) == 0 {
		return nil, Refusal(fmt.Sprintf("the host %.300s is not allowed. %s", u.Host, a.Describe()))
	}
	return nil, Refusal(fmt.Sprintf("the host %.300s is not allowed: the role must list it under %s. %s", u.Host, a.key, a.Describe()))
}

// notPublic are the ranges that netip counts as global, though they lead inside
// a network: shared, reserved, or carrying an IPv4 address that may be private.
var notPublic = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"), netip.MustParsePrefix("::/96"),
	netip.MustParsePrefix("64:ff9b::/32"), netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}

// refusePrivate sees the address that is about to be dialled, so a name can't
// resolve to one thing for the check and another for the request.
func (a *Allowlist) refusePrivate(_, address string, _ syscall.RawConn) error {
	target, err := netip.ParseAddrPort(address)
	if err != nil {
		return err
	}
	ip := target.Addr().Unmap().WithZone("")
	if !ip.IsGlobalUnicast() || ip.IsPrivate() || slices.ContainsFunc(notPublic, func(p netip.Prefix) bool { return p.Contains(ip) }) {
		return Refusal("the address " + address + " is not public, and a * allows only those that are: the role must name its host under " + a.key)
	}
	return nil
}
