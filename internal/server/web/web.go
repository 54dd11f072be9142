// Package web is the browser's side of the orchestrator: static files that call
// the API with a bearer token, like any other client. They are served as they
// are written, so building needs no Node.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"strings"
	"time"
)

//go:embed static
var static embed.FS

// policy allows only this origin's own files. With Trusted Types required and no
// policy to make one, a browser refuses every way of turning a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// contentTypes stands in for the system's table, which can be wrong, and a
// browser won't run a module of the wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

// Serve answers a request for the page or one of its files, and reports whether
// it was one. They hold no data, so they need no token.
func Serve(w http.ResponseWriter, r *http.Request) bool {
	name, ok := strings.CutPrefix(r.URL.Path, "/web/")
	if r.URL.Path == "/" {
		name, ok = "index.html", true
	}
	if !ok || r.Method != http.MethodGet && r.Method != http.MethodHead {
		return false
	}
	data, err := static.ReadFile("static/" + name)
	if err != nil {
		return false
	}
	for header, value := range map[string]string{
		"Content-Type":                 contentTypes[path.Ext(name)],
		"Content-Security-Policy":      policy,
		"Cross-Origin-Opener-Policy":   "same-origin",
		"Cross-Origin-Resource-Policy": "same-origin",
		"Referrer-Policy":              "no-referrer",
		"X-Content-Type-Options":       "nosniff",
		"X-Frame-Options":              "DENY",
		"Cache-Control":                "no-cache",
		"ETag":                         fmt.Sprintf(`"%x"`, sha256.Sum256(data)),
	} {
		w.Header().Set(header, value)
	}
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(data))
	return true
}
