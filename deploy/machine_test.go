//go:build slow

package deploy

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/internal/testing/optional"
)

// machine stands in for a container runtime. It changes addresses and paths,
// and passes on all else as it is shipped.
type machine struct {
	*rig.Rig
	t       *testing.T
	secrets string
	model   *modeltest.Server
	http    *http.Client
	// ports has the port of loopback that stands for each HOST:PORT.
	ports map[string]int
}

func newMachine(t *testing.T) *machine {
	m := &machine{Rig: rig.New(t), t: t, ports: map[string]int{}}
	m.secrets = makeSecrets(m.Rig)
	m.model = modeltest.Start(t, modeltest.Replies(modeltest.Say("a model's reply")))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(read(m.secrets, "ca.crt")))
	m.http = &http.Client{
		Timeout:   5 * time.Second,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
	}
	return m
}

// address is where a container's port is on loopback.
func (m *machine) address(host string, port any) string {
	key := fmt.Sprint(host, ":", port)
	if m.ports[key] == 0 {
		m.ports[key] = bustest.FreePort(m.t)
	}
	return fmt.Sprint("127.0.0.1:", m.ports[key])
}

// hostPort matches a listening address, or the host and port of a URL.
var hostPort = regexp.MustCompile(`(?:0\.0\.0\.0|://([a-z0-9.-]+)):(\d+)`)

// container is one process's view of the machine.
type container struct {
	*machine
	host, root string
	mounts     []string
	dir        string // the working directory, if not the image's
}

func (m *machine) container(host string, mounts ...string) *container {
	return &container{machine: m, host: host, root: m.t.TempDir(), mounts: mounts}
}

// rewrite leaves a path that is not mounted as it is, so that the program fails to find it.
func (c *container) rewrite(text string) string {
	var paths []string
	for _, mount := range c.mounts {
		paths = append(paths, mount, c.root+mount)
	}
	return hostPort.ReplaceAllStringFunc(strings.NewReplacer(paths...).Replace(text), func(address string) string {
		parts := hostPort.FindStringSubmatch(address)
		if parts[1] == "" {
			return c.address(c.host, parts[2])
		}
		host, _, _ := strings.Cut(parts[1], ".")
		return "://" + c.address(host, parts[2])
	})
}

func (c *container) mount(dir string, files map[string]string) {
	expect.NoError(c.t, os.MkdirAll(c.root+dir, 0o700))
	for name, content := range files {
		path := filepath.Join(c.root, dir, name)
		// As both runtimes present them.
		expect.NoError(c.t, os.WriteFile(path, []byte(c.rewrite(content)), 0o644))
	}
}

// withoutNamespaces starts a program that can make none, as both runtimes have it by default.
var withoutNamespaces = []string{"unshare", "-Ur", "sh", "-ec", `for n in net user; do echo 0 >/proc/sys/user/max_${n}_namespaces; done; exec "$@"`, "sh"}

var confinable = sync.OnceValue(func() error {
	return errors.Join(sandbox.Check(), exec.Command(withoutNamespaces[0], append(withoutNamespaces[1:], "true")...).Run())
})

func (c *container) start(args []string, env map[string]string) *rig.Process {
	rewritten := make([]string, len(args))
	for i, arg := range args {
		rewritten[i] = c.rewrite(arg)
	}
	p := c.Command(rewritten[0], rewritten[1:]...)
	const home = "/home/rostrum"
	c.mount(home, nil)
	p.Cmd.Dir = c.root + cmp.Or(c.dir, home)
	if args[0] == "executor" && confinable() == nil {
		p.Cmd.Args = slices.Concat(withoutNamespaces, []string{p.Cmd.Path}, p.Cmd.Args[1:])
		p.Cmd.Path = expect.Must(exec.LookPath(p.Cmd.Args[0]))
	}
	// Not the rig's environment, which names a data folder.
	p.Cmd.Env = []string{"PATH=" + c.Env["PATH"], "GORACE=" + c.Env["GORACE"], "HOME=" + c.root + home, "TMPDIR=" + c.t.TempDir()}
	for name, value := range env {
		// The model is on loopback already.
		if value != c.model.URL {
			value = c.rewrite(value)
		}
		p.Cmd.Env = append(p.Cmd.Env, name+"="+value)
	}
	return p.Start()
}

// get returns the body of a 200 answer, if that is what comes.
func (m *machine) get(url string) (body string, ok bool) {
	response, err := m.http.Get(url)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return string(data), err == nil && response.StatusCode == http.StatusOK
}

func (m *machine) await(url string) {
	m.t.Helper()
	m.Until(url, func() bool { _, ok := m.get(url); return ok })
}

// use points the rig's commands at an orchestrator, as the manual says to.
func (m *machine) use(host string) {
	m.Env["ROSTRUM_SERVER"] = "https://" + m.address(host, 7420)
	m.Env["ROSTRUM_CA"] = filepath.Join(m.secrets, "ca.crt")
	m.Env["ROSTRUM_TOKEN"] = strings.TrimSpace(read(m.secrets, "admin-token"))
}

// runPlan uses every role, and an output large enough to be a blob.
func (m *machine) runPlan() {
	m.t.Helper()
	m.Do(0, "run", m.Write("plan.yaml", `
steps:
  - {id: large, run: 'head -c 200000 /dev/zero | tr "\0" x; printf %s "$NATS_PASSWORD"'}
  - {id: think, prompt: Say something.}
  - {id: join, role: echo, input: "${{ size(steps.large.output) }} and ${{ steps.think.output }}"}
output: ${{ steps.join.output }}
`)).Prints("200000 and a model's reply\n")
	m.Do(0, "verify", "@latest", "--public-key", filepath.Join(m.secrets, "signing-key.pem.pub"))
	m.t.Run("a review of an agent's work", func(t *testing.T) {
		optional.Need(t, "Landlock and unshare", confinable())
		m.Start("run", m.Write("plan.yaml", `steps: [{id: a, prompt: Work., reviews: [{id: r, run: 'touch here; ! touch ../outside'}]}]`)).Exits(0)
	})
}

func parseCertificate(text string) *x509.Certificate {
	block, _ := pem.Decode([]byte(text))
	return expect.Must(x509.ParseCertificate(block.Bytes))
}

// wantNames checks the host of each URL in text against a certificate, which
// the processes can't do once the URLs have been rewritten.
func wantNames(t *testing.T, certificate, text string) {
	t.Helper()
	found := false
	for _, parts := range hostPort.FindAllStringSubmatch(text, -1) {
		if parts[1] != "" {
			found = true
			expect.NoError(t, parseCertificate(certificate).VerifyHostname(parts[1]))
		}
	}
	if !found {
		t.Errorf("no URL in %q", text)
	}
}

// wantGrace checks that an executor is not killed before it has drained.
func wantGrace(t *testing.T, args []string, grace time.Duration) {
	t.Helper()
	const toStopAndReport = 10 * time.Second
	if drain := expect.Must(time.ParseDuration(flagValue(args, "drain"))); grace <= drain+toStopAndReport {
		t.Errorf("%q is killed after %s", args, grace)
	}
}

type composeFile struct {
	Services map[string]struct {
		Command, Secrets, Volumes []string
		Environment               map[string]string
		EnvFiles                  []string `yaml:"env_file"`
		Grace                     string   `yaml:"stop_grace_period"`
		Dir                       string   `yaml:"working_dir"`
		Tmpfs                     []string
		Configs                   []struct{ Source, Target string }
	}
	Secrets, Configs map[string]struct{ File string }
}

func compose(t *testing.T) composeFile { return documents[composeFile](t, "compose.yaml")[0] }

func TestComposeServicesRunAPlan(t *testing.T) {
	t.Parallel()
	m, file := newMachine(t), compose(t)
	beside := filepath.Dir(m.secrets)
	started := map[string]*rig.Process{}
	for name, service := range file.Services {
		c, env := m.container(name, "/run/secrets"), map[string]string{}
		for _, volume := range service.Volumes {
			_, path, _ := strings.Cut(volume, ":")
			c.mounts = append(c.mounts, path)
			c.mount(path, nil)
		}
		c.dir = service.Dir
		for _, tmpfs := range service.Tmpfs {
			path, _, _ := strings.Cut(tmpfs, ":")
			c.mount(path, nil)
		}
		for _, config := range service.Configs {
			dir, name := filepath.Split(config.Target)
			c.mounts = append(c.mounts, dir)
			c.mount(dir, map[string]string{name: read(file.Configs[config.Source].File)})
		}
		for _, secret := range service.Secrets {
			c.mount("/run/secrets", map[string]string{secret: read(beside, file.Secrets[secret].File)})
		}
		for _, envFile := range service.EnvFiles {
			for _, line := range strings.Fields(read(beside, envFile)) {
				variable, value, _ := strings.Cut(line, "=")
				env[variable] = value
			}
		}
		for variable, value := range service.Environment {
			env[variable] = cmp.Or(value, m.model.Env()[variable])
		}
		started[name] = c.start(service.Command, env)
	}
	m.await("https://" + m.address("orchestrator", 7420) + "/readyz")
	m.use("orchestrator")
	m.runPlan()
	for _, role := range roles {
		started["executor-"+role].Signal(syscall.SIGTERM).Exits(0)
	}
	started["orchestrator"].Signal(syscall.SIGTERM).Exits(0)
}
