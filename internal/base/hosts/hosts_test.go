package hosts

import (
	"net/url"
	"testing"
)

func TestMatches(t *testing.T) {
	for _, c := range []struct {
		pattern, url string
		want         bool
	}{
		{"Example.com", "https://EXAMPLE.com./a", true},
		{"example.com", "http://example.com:80", true},
		{"example.com", "http://example.com:8080", false},
		{"example.com", "https://www.example.com", false},
		{"example.com", "https://example.com.test", false},
		{"example.com:443", "http://example.com", false},
		{"*.example.com", "https://a.b.example.com", true},
		{"*.example.com", "https://example.com", false},
		{"*.example.com", "https://badexample.com", false},
		{"k.test", "https://\u212a.test", false},
		{"[::1]:8080", "http://[::1]:8080", true},
		{"*", "https://any.test", true},
		{"*", "https://any.test:22", false},
	} {
		p, err := Parse(c.pattern)
		u, _ := url.Parse(c.url)
		if err != nil || p.Matches(u) != c.want {
			t.Errorf("%s on %s: want %t (%v)", c.pattern, c.url, c.want, err)
		}
	}
}

func TestWhatIsNotAHost(t *testing.T) {
	for _, text := range []string{"", "https://example.com", "example.com/docs", "me@example.com", "a*.com", "*example.com", "a.com:0", "a.com:99999", "a.com:*", "::1", "a b"} {
		if _, err := Parse(text); err == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
