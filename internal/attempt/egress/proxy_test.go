package egress

import (
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestATunnelGoesThroughTheExecutorsOwnProxy(t *testing.T) {
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "page") }))
	defer site.Close()
	host := site.Listener.Addr().String()
	serve := func(allow []string, next *url.URL) *url.URL {
		a, err := New("network", allow)
		expect.NoError(t, err)
		l, err := net.Listen("tcp", "127.0.0.1:0")
		expect.NoError(t, err)
		a.named.Proxy = http.ProxyURL(next)
		go a.Proxy(t.Context(), l, func(Refusal) {})
		return &url.URL{Scheme: "http", Host: l.Addr().String()}
	}
	for want, outer := range map[string][]string{"page": {host}, "Bad Gateway": nil} {
		transport := site.Client().Transport.(*http.Transport).Clone()
		transport.Proxy = http.ProxyURL(serve([]string{host}, serve(outer, nil)))
		var got string
		if response, err := (&http.Client{Transport: transport}).Get(site.URL); err != nil {
			got = err.Error()
		} else {
			body, _ := io.ReadAll(response.Body)
			got, _ = string(body), response.Body.Close()
		}
		expect.Has(t, got, want)
	}
}

func TestARefusedTunnelNamesItsHostAsARoleWouldListIt(t *testing.T) {
	noTransports := &Allowlist{key: "network"}
	err := noTransports.tunnel(t.Context(), nil, &url.URL{Host: "unlisted:443"})
	if err == nil || !strings.HasPrefix(err.Error(), "the host unlisted is not allowed") {
		t.Errorf("got %v", err)
	}
}
