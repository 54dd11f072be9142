package web

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/internal/testing/expect"
)

// site is a server on loopback that counts its requests.
type site struct {
	url, host string
	hits      atomic.Int32
}

func serve(t *testing.T, handle http.HandlerFunc) *site {
	s := new(site)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Add(1)
		handle(w, r)
	}))
	t.Cleanup(server.Close)
	s.url, s.host = server.URL, server.Listener.Addr().String()
	return s
}

func page(contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		_, _ = io.WriteString(w, body)
	}
}

// fetch reports a failure as "error: …".
func fetch(t *testing.T, c Config, address string) string {
	t.Helper()
	capability, err := New(c)
	expect.NoError(t, err)
	kit, _ := capability(t.Context(), new(agent.Session))
	text, err := kit.Tools[0].Run(t.Context(), fmt.Appendf(nil, `{"url":%q}`, address))
	if err != nil {
		return "error: " + err.Error()
	}
	return text
}

func (s *site) read(t *testing.T) string {
	t.Helper()
	return fetch(t, Config{Allow: []string{s.host}, Timeout: 2 * time.Minute}, s.url+"/docs/")
}

func TestHTMLBecomesText(t *testing.T) {
	s := serve(t, page("text/html", `<title>The  guide</title><style>UNSEEN</style><script>UNSEEN</script><!-- UNSEEN -->
		<h1>Start</h1><p>Fish &amp; chips, <a href="next">next</a> <img alt=dot src="data:image/png;base64,UNSEEN">
		<pre>if a &lt; b {
	go()
}</pre><table><tr><th>Key<th>Value<tr><td>a<td colspan=999999999>1</table>`))
	expect.Has(t, s.read(t), "Title: The guide\n\n# Start", "Fish & chips, [next]("+s.url+"/docs/next)", "if a < b {\n\tgo()\n}", "Key | Value", "a | 1", "!UNSEEN")
}

func TestTypesAndEncodings(t *testing.T) {
	for _, c := range [][3]string{
		{"application/json", `{"a":"<b>"}`, `{"a":"<b>"}`},
		{"text/plain; charset=iso-8859-1", "caf\xe9", "café"},
		{"text/html", "<meta charset=koi8-r>\xc4\xc1", "да"},
		{"text/plain", strings.Repeat(" ", 2000) + "café", "café"},
		{"text/html", "<p>List&lt;T&gt; is written &amp;lt;, as in <code>a &lt; &amp;amp;</code>", "List<T> is written &lt;, as in `a < &amp;`"},
		{"", "<html><b>bold</b>", "**bold**"},
		{"image/png", "\x89PNG\r\n\x1a\n\x00", "error: the page is image/png, and only text can be read"},
	} {
		expect.Has(t, serve(t, page(c[0], c[1])).read(t), c[2])
	}
}

func TestOnlyAllowedHostsAreReached(t *testing.T) {
	other := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, "arrived from %q", r.Referer()) })
	first := serve(t, http.RedirectHandler(other.url+"/there", http.StatusFound).ServeHTTP)
	only := Config{Allow: []string{first.host}}
	_, port, _ := strings.Cut(other.host, ":")

	expect.Has(t, fetch(t, only, first.url), "error: the redirect to "+other.url+"/there was not followed", "is not allowed", first.host)
	expect.Has(t, fetch(t, only, other.url), "error: the host "+other.host+" is not allowed: the role must list it under web.allow. ")
	expect.Has(t, fetch(t, only, "http://"+first.host+"@"+other.host), "error: a URL can't hold a user")
	expect.Has(t, fetch(t, only, "ftp://"+first.host), "error: a URL must start with http")
	expect.Has(t, fetch(t, only, first.host), "error: ", "not a URL")
	expect.Has(t, fetch(t, Config{}, other.url), "error: ", "list some under web.allow")
	expect.Has(t, fetch(t, Config{Allow: []string{"127.0.0.1"}}, other.url), "is not allowed at that port")
	expect.Has(t, fetch(t, Config{Allow: []string{first.host, "*:" + port}}, first.url), "error: ", "not public")
	if first.hits.Load() != 2 || other.hits.Load() != 0 {
		t.Errorf("the allowed host had %d requests, and the other %d", first.hits.Load(), other.hits.Load())
	}
	expect.Has(t, fetch(t, Config{Allow: []string{first.host, other.host}}, first.url), "[Redirected to "+other.url+"/there]", `arrived from ""`)
}

func TestFailures(t *testing.T) {
	loop := serve(t, http.RedirectHandler("/again", http.StatusFound).ServeHTTP)
	expect.Has(t, loop.read(t), "error: it was redirected more than 10 times")
	expect.Has(t, serve(t, http.NotFound).read(t), "error: the server answered 404 Not Found\n404 page not found")
	expect.Has(t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		fmt.Fprint(w, "half")
	}).read(t), "error: the page broke off")

	stalled := serve(t, func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	expect.Has(t, fetch(t, Config{Allow: []string{stalled.host}, Timeout: 50 * time.Millisecond}, stalled.url), "error: gave up on the page after 50ms")

	_, err := New(Config{Allow: []string{stalled.url}}) // a URL is no host
	expect.Error(t, err)
}

func TestAPageIsBounded(t *testing.T) {
	endless := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Type", "text/plain")
		packed, block := gzip.NewWriter(w), []byte(strings.Repeat("€", 1<<14))
		for err := error(nil); err == nil; err = packed.Flush() {
			_, _ = packed.Write(block)
		}
	})
	for s, want := range map[*site]string{
		endless: "only its first 2 MiB",
		serve(t, page("text/html", strings.Repeat("<p>a", 2*maxElements))):                            "only its first 50000 elements",
		serve(t, page("text/html", "<pre>"+strings.Repeat("<span>a</span>\n", 1000))):                 strings.Repeat("a\n", 1000),
		serve(t, page("text/html", strings.Repeat(strings.Repeat("a", 30)+"<input>", 45_000))):        strings.Repeat("a", 9000),
		serve(t, page("text/html", strings.Repeat("<b><i>", 200)+strings.Repeat("a<br>", 3000))):      "a",
		serve(t, page("text/html", strings.Repeat("<blockquote>", 400)+strings.Repeat("<p>a", 3000))): "> > a",
	} {
		got := s.read(t)
		expect.Has(t, got, want)
		if len(got) > bodyBytes+100 {
			t.Errorf("%s: got %d bytes", want, len(got))
		}
	}
}
