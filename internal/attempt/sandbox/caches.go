package sandbox

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/base/redact"
)

// findCaches returns the folder for the caches of t, or nothing if none can be had
// that lasts. What a cache holds gets run, so the user's own builds don't share it,
// nor another role, another workspace's URL or an executor in another directory.
func (s *Sandbox) findCaches(t bus.Task, writable []string) string {
	source, _ := os.Getwd()
	if t.Workspace != nil {
		source += "\n" + t.Workspace.URL
	}
	sum := sha256.Sum256([]byte(source))
	dir := filepath.Join(s.caches, fmt.Sprintf("%x-%s", sum[:8], filepath.Base(t.Role)))
	// A role that may write above the folder could put a link in its place, and so be granted where that leads.
	if s.caches == "" || reachedThrough(dir, writable) || Resolve(dir) != dir || os.MkdirAll(dir, 0o700) != nil {
		return ""
	}
	return dir
}

// linkedCaches are kept between attempts by a link in the attempt's home. The folders that hold them
// are not, since they have settings that the tools would obey.
var linkedCaches = []string{".cargo/registry", ".cargo/git", ".gradle/caches", ".gradle/wrapper", ".m2/repository"}

// writePlaces are the variables that tell programs where to write. usual is where they
// do so without one, in the home folder. A cache lasts from one attempt to the next.
var writePlaces = []struct{ variable, usual, cache string }{
	{"GOCACHE", ".cache/go-build", "go-build"},
	{"GOMODCACHE", "go/pkg/mod", "go-mod"},
	{"PIP_CACHE_DIR", ".cache/pip", "pip"},
	{"UV_CACHE_DIR", ".cache/uv", "uv"},
	{"npm_config_cache", ".npm", "npm"},
	{variable: "GOPATH"}, {variable: "CARGO_HOME"}, {variable: "GRADLE_USER_HOME"}, {variable: "XDG_CACHE_HOME"},
	{variable: "XDG_CONFIG_HOME"}, {variable: "XDG_DATA_HOME"}, {variable: "XDG_STATE_HOME"}, {variable: "XDG_RUNTIME_DIR"},
}

// variables are an environment, by name.
type variables map[string]string

func parseVariables(entries []string) variables {
	env := variables{}
	for _, entry := range entries {
		if name, value, ok := strings.Cut(entry, "="); ok {
			env[name] = value
		}
	}
	return env
}

// relocate moves each of writePlaces that the process couldn't write.
func (a *Attempt) relocate(env variables) {
	for _, p := range writePlaces {
		if value := env[p.variable]; value != "" && withinAny(Resolve(value), a.allowed.writable) {
			continue
		}
		delete(env, p.variable)
		if p.cache != "" && !withinAny(Resolve(filepath.Join(os.Getenv("HOME"), p.usual)), a.paths.writable) {
			env[p.variable] = filepath.Join(a.caches, p.cache)
		}
	}
	// Java heeds neither HOME nor TMPDIR.
	env["JAVA_TOOL_OPTIONS"] = strings.TrimSpace(fmt.Sprintf("-Duser.home=%q -Djava.io.tmpdir=%q %s", a.home, a.scratch, env["JAVA_TOOL_OPTIONS"]))
	a.setUpGo(env)
}

// setUpGo passes on the user's choice of where modules come from, so that private
// ones aren't asked of a public proxy, and puts those already downloaded first.
func (a *Attempt) setUpGo(env variables) {
	file, settings := goSettings()
	for _, name := range []string{"GOPROXY", "GOPRIVATE", "GONOPROXY", "GONOSUMDB", "GOSUMDB", "GOFLAGS", "GOTOOLCHAIN"} {
		value := settings[name]
		if len(redact.SecretsIn(name, value)) > 0 && !withinAny(Resolve(file), slices.Concat(a.paths.readable, a.paths.writable)) {
			value = "off"
		}
		if env[name] == "" && value != "" {
			env[name] = value
		}
	}
	env["GOFLAGS"] = strings.TrimSpace("-modcacherw " + env["GOFLAGS"]) // so that the cache can be deleted
	if downloads := goDownloads(); exists(downloads) && !strings.ContainsAny(downloads, ",|") {
		env["GOPROXY"] = (&url.URL{Scheme: "file", Path: downloads}).String() + "," + cmp.Or(env["GOPROXY"], "https://proxy.golang.org,direct")
		if a.allowlist != nil && len(a.policy.Hosts) == 0 {
			env["GONOPROXY"] = "none" // private modules can come from nowhere else
		}
	}
}

// goSettings are those that go env -w has saved.
func goSettings() (file string, settings variables) {
	dir, _ := os.UserConfigDir()
	file = filepath.Join(dir, "go", "env")
	text, _ := os.ReadFile(file)
	return file, parseVariables(strings.Split(string(text), "\n"))
}

// goDownloads is the part of the user's module cache that Go can read as a proxy.
func goDownloads() string {
	_, settings := goSettings()
	first, _, _ := strings.Cut(cmp.Or(os.Getenv("GOPATH"), settings["GOPATH"]), ":")
	modules := filepath.Join(cmp.Or(first, filepath.Join(os.Getenv("HOME"), "go")), "pkg/mod")
	return filepath.Join(cmp.Or(os.Getenv("GOMODCACHE"), settings["GOMODCACHE"], modules), "cache/download")
}
