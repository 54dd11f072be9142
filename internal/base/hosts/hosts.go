// Package hosts reads patterns of web hosts, such as *.example.com, and matches URLs against them.
package hosts

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Pattern stands for one host, those below a domain, or all, at one port.
type Pattern struct {
	// host keeps any leading *. port is empty for the scheme's usual one.
	host, port string
}

var hostName = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*)$`)

// Parse reads HOST, *.DOMAIN or *, each with an optional :PORT.
func Parse(text string) (Pattern, error) {
	if u, err := url.Parse("//" + text); err == nil && u.Host == text {
		p := Pattern{host: canonical(u.Hostname()), port: u.Port()}
		_, notAddress := netip.ParseAddr(p.host)
		number, _ := strconv.Atoi(cmp.Or(p.port, "1"))
		bracketed := strings.HasPrefix(text, "[")
		if (hostName.MatchString(p.host) || bracketed && notAddress == nil) && number >= 1 && number <= 65535 {
			return p, nil
		}
	}
	return Pattern{}, fmt.Errorf("%.80q is not a host: write example.com, *.example.com, localhost:8080, [::1] or *, with no scheme or path", text)
}

func canonical(host string) string {
	// Only ASCII is folded: Unicode's rules turn the Kelvin sign into k.
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, strings.TrimSuffix(host, "."))
}

// Wild reports whether p stands for hosts that its author has not named.
func (p Pattern) Wild() bool { return strings.HasPrefix(p.host, "*") }

// Local reports whether p names this machine's loopback.
func (p Pattern) Local() bool {
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1"}, p.host)
}

// Loopback returns the address that p stands for, if that is a port of this machine's own IPv4 loopback.
func (p Pattern) Loopback() (netip.AddrPort, bool) {
	host := p.host
	if host == "localhost" {
		host = "127.0.0.1"
	}
	address, err := netip.ParseAddrPort(host + ":" + p.port)
	return address, err == nil && address.Addr().IsLoopback()
}

// Matches reports whether p covers an http or https URL.
func (p Pattern) Matches(u *url.URL) bool {
	usual := "80"
	if u.Scheme == "https" {
		usual = "443"
	}
	if cmp.Or(u.Port(), usual) != cmp.Or(p.port, usual) {
		return false
	}
	if p.Wild() {
		return strings.HasSuffix(canonical(u.Hostname()), p.host[1:])
	}
	return canonical(u.Hostname()) == p.host
}
