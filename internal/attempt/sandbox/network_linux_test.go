package sandbox

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/optional"
)

// site serves a page at host, which stands for one outside if it isn't 127.0.0.1.
func site(t *testing.T, host string, secure bool) (address string, visits *atomic.Int32) {
	t.Helper()
	visits = new(atomic.Int32)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		visits.Add(1)
		_, _ = io.WriteString(w, "page"+r.URL.RawQuery)
	}))
	_ = server.Listener.Close()
	listener, err := net.Listen("tcp", host+":0")
	expect.NoError(t, err)
	server.Listener = listener
	if secure {
		server.StartTLS()
	} else {
		server.Start()
	}
	t.Cleanup(server.Close)
	return server.Listener.Addr().String(), visits
}

func needCurl(t *testing.T) {
	t.Helper()
	_, err := exec.LookPath("curl")
	optional.Need(t, "curl", err)
}

func TestAProcessReachesOnlyTheHostsThatItsPolicyLists(t *testing.T) {
	needCurl(t)
	dir, _ := layout(t)
	plain, _ := site(t, "127.0.0.2", false)
	secure, _ := site(t, "127.0.0.2", true)
	local, _ := site(t, "127.0.0.1", false)
	other, otherVisits := site(t, "127.0.0.2", false)
	service, serviceVisits := site(t, "127.0.0.1", false)
	_, port, _ := net.SplitHostPort(service)
	p := Policy{Hosts: []string{plain, secure, strings.Replace(local, "127.0.0.1", "localhost", 1), "*:" + port}}
	for args, want := range map[string]string{
		"'http://" + plain + "/?a;b'": "pagea;b",
		"-k https://" + secure:        "page",
		"http://" + local:             "page",

		"http://" + other:                   "[the host " + other + " is not allowed: the role must list it under network.",
		"https://" + other:                  "[the host " + other + " is not allowed: the role must list it under network.",
		"--noproxy '' http://" + service:    "[the address " + service + " is not public",
		"--noproxy '' -p http://" + service: "[the address " + service + " is not public",
		"--noproxy '*' http://" + other:     "curl: (7)",
		"http://" + service:                 "curl: (7)",
	} {
		if out, _ := run(t, p, dir, "curl -sS "+args); !strings.Contains(out, want) {
			t.Errorf("%s: got %q", args, out)
		}
	}
	if out, _ := run(t, Policy{}, dir, "curl -sS http://"+other); !strings.Contains(out, "must list some under network") {
		t.Errorf("with no hosts, got %q", out)
	}
	if n := otherVisits.Load() + serviceVisits.Load(); n > 0 {
		t.Errorf("%d requests got out", n)
	}
	if out, _ := run(t, Policy{OpenNetwork: true}, dir, "curl -sS --noproxy '*' http://"+service); out != "page" {
		t.Errorf("with an open network, got %q", out)
	}
}

// confineAsUser is a hardened executor, which runs a script in its directory.
func confineAsUser(script string) int {
	Harden()
	dir, _ := os.Getwd()
	s, err := New(Policy{OpenNetwork: os.Getenv("SANDBOX_TEST_OPEN") != ""})
	if err == nil {
		err = s.Check()
	}
	var out string
	if err == nil {
		out, err = confine(s.policy, "coder", dir, script)
	}
	fmt.Print(out)
	if err != nil {
		fmt.Print(err)
		return 1
	}
	return 0
}

// executor prepares a copy of the test's program that any user can run.
func executor(t *testing.T, script string, before ...string) *exec.Cmd {
	t.Helper()
	optional.Need(t, "Landlock", Check())
	dir := t.TempDir()
	self, _ := os.Executable()
	expect.Script(t, dir, `cp '`+self+`' program; mkdir -m 777 work home tmp; chmod 755 . .. program`)
	argv := append(slices.Clone(before), filepath.Join(dir, "program"))
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir = filepath.Join(dir, "work")
	cmd.Env = []string{"SANDBOX_TEST_CONFINE=" + script, "PATH=/usr/bin:/bin", "HOME=" + dir + "/home", "TMPDIR=" + dir + "/tmp"}
	return cmd
}

func TestAUserWithNoPrivilegesGetsALoopbackAndKeepsTheirIDs(t *testing.T) {
	needCurl(t)
	service, visits := site(t, "127.0.0.1", false)
	cmd := executor(t, `touch f; ! mount -t tmpfs x . 2>/dev/null; echo $(id -u) $(stat -c %u f); grep CapEff /proc/self/status; echo x >/dev/shm/$$; test "$(ls /dev/shm)" = $$; : 3<>/dev/ptmx; curl -s --noproxy '' http://`+service+`; ! curl -s http://`+service)
	user := os.Getuid()
	if user == 0 {
		user = 12345
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 12345, Gid: 12345}}
	}
	out, err := cmd.CombinedOutput()
	if want := fmt.Sprintf("%d %[1]d\nCapEff:\t0000000000000000\nthe host %s is not allowed", user, service); err != nil || !strings.HasPrefix(string(out), want) || visits.Load() > 0 {
		t.Errorf("got %q, %v", out, err)
	}
}

func TestWhereNamespacesAreForbiddenOnlyAnOpenNetworkStarts(t *testing.T) {
	// The limits belong to the new user namespace, and end with it.
	forbid := []string{"unshare", "-Ur", "sh", "-ec", `for n in net user; do echo 0 >/proc/sys/user/max_${n}_namespaces; done; exec "$@"`, "sh"}
	optional.Need(t, "unshare", exec.Command(forbid[0], append(forbid[1:], "true")...).Run())
	if out, err := executor(t, "echo ran", forbid...).CombinedOutput(); err == nil || !strings.Contains(string(out), "`network: true`") {
		t.Errorf("got %q, %v", out, err)
	}
	open := executor(t, "echo ran; ! touch ../home/f 2>/dev/null", forbid...)
	open.Env = append(open.Env, "SANDBOX_TEST_OPEN=1")
	if out, err := open.CombinedOutput(); err != nil || string(out) != "ran\n" {
		t.Errorf("with an open network, got %q, %v", out, err)
	}
}
