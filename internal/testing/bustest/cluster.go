package bustest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/internal/testing/programs"
)

// startCluster runs each server as a process, since Rostrum never embeds a cluster.
// In this process, the race detector would fail tests for races in NATS's own
// replication, such as its unlocked look at a stream's expected sequences.
func startCluster(t testing.TB, n int) (urls []string) {
	t.Helper()
	var routes, monitors []string
	for range n {
		routes = append(routes, fmt.Sprintf(`"nats://127.0.0.1:%d"`, FreePort(t)))
	}
	for i, route := range routes {
		ports := startProcess(t, fmt.Sprintf(`server_name: n%d
			cluster {name: test, listen: %s, routes: [%s]}`, i, strings.Replace(route, "nats://", "", 1), strings.Join(routes, ",")))
		urls, monitors = append(urls, ports.Nats[0]), append(monitors, ports.Monitoring[0])
	}
	Until(t, "the cluster has formed", func() bool {
		return slices.ContainsFunc(monitors, func(url string) bool { return leads(t, url, n-1) })
	})
	return urls
}

func startProcess(t testing.TB, settings string) (ports server.Ports) {
	t.Helper()
	dir := t.TempDir()
	config := filepath.Join(dir, "nats.conf")
	settings += fmt.Sprintf(`
		listen: "127.0.0.1:-1", http: "127.0.0.1:-1", ports_file_dir: %q
		jetstream {store_dir: %[1]q, sync_interval: always}`, dir)
	if err := os.WriteFile(config, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(programs.Path(t, "nats-server"), "--config", config) //nolint:noctx // It must outlast the test's other clean-ups.
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill(); _ = cmd.Wait() })
	Until(t, "nats-server listens", func() bool {
		listed, err := os.ReadFile(filepath.Join(dir, fmt.Sprintf("nats-server_%d.ports", cmd.Process.Pid)))
		return err == nil && json.Unmarshal(listed, &ports) == nil
	})
	return ports
}

// leads reports whether a server is JetStream's leader, with so many followers up to date.
func leads(t testing.TB, monitor string, followers int) bool {
	req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, monitor+"/jsz", nil)
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return false
	}
	defer resp.Body.Close()
	var info server.JSInfo
	if json.NewDecoder(resp.Body).Decode(&info) != nil || info.Meta == nil {
		return false
	}
	behind := func(p *server.PeerInfo) bool { return !p.Current || p.Offline }
	return len(info.Meta.Replicas) == followers && !slices.ContainsFunc(info.Meta.Replicas, behind)
}
