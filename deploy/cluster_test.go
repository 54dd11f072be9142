//go:build slow

package deploy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"example.com/rostrum/internal/natsbus"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger/store"
)

// cluster runs the pods of the kustomize base.
type cluster struct {
	*machine
	workloads map[string]object
	values    map[string]map[string]string // of each Secret
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{machine: newMachine(t), workloads: workloads(t)}
	c.values = kubernetesSecrets(t, c.secrets)
	c.values["model"] = c.model.Env()
	return c
}

func (c *cluster) secret(name string) map[string]string {
	if c.values[name] == nil {
		c.t.Fatalf("nothing makes the Secret %s", name)
	}
	return c.values[name]
}

func podName(workload string, i int) string { return fmt.Sprint(workload, "-", i) }

// preparePod fills a pod's volumes, and returns its environment.
func (c *cluster) preparePod(workload string, i int) (*container, map[string]string) {
	w, pod, env := c.workloads[workload], c.container(podName(workload, i)), map[string]string{}
	pod.dir = w.container().Dir
	for _, mount := range w.container().Mounts {
		pod.mounts = append(pod.mounts, mount.Path)
	}
	for _, mount := range w.container().Mounts {
		var files map[string]string
		for _, v := range w.Spec.Template.Spec.Volumes {
			switch {
			case v.Name != mount.Name:
			case v.Secret.Name != "":
				files = c.secret(v.Secret.Name)
			case v.ConfigMap.Name != "":
				file := map[string]string{"nats": "nats.conf", "roles": "roles.yaml"}[v.ConfigMap.Name]
				files = map[string]string{file: read("k8s", file)}
			}
		}
		pod.mount(mount.Path, files)
	}
	for _, from := range w.container().EnvFrom {
		maps.Copy(env, c.secret(from.Secret.Name))
	}
	for _, v := range w.container().Env {
		env[v.Name] = v.Value
		if v.From.Field.Path == "metadata.name" {
			env[v.Name] = pod.host
		}
	}
	return pod, env
}

func (c *cluster) start(workload string) (pods []*rig.Process) {
	w := c.workloads[workload]
	for i := range w.Spec.Replicas {
		pod, env := c.preparePod(workload, i)
		pods = append(pods, pod.start(append(w.container().Command, w.container().Args...), env))
	}
	return pods
}

// awaitProbes waits until every probe of every replica has passed.
func (c *cluster) awaitProbes(workload string) {
	c.t.Helper()
	spec := c.workloads[workload].container()
	if spec.Readiness == nil || spec.Liveness == nil {
		c.t.Fatalf("%s lacks a probe", workload)
	}
	ports := map[string]int{}
	for _, port := range spec.Ports {
		ports[port.Name] = port.Number
	}
	for i := range c.workloads[workload].Spec.Replicas {
		for _, p := range []*probe{spec.Startup, spec.Readiness, spec.Liveness} {
			if p != nil {
				c.await(strings.ToLower(cmp.Or(p.Get.Scheme, "HTTP")) + "://" + c.address(podName(workload, i), ports[p.Get.Port]) + p.Get.Path)
			}
		}
	}
}

func TestKubernetesPodsRunAPlan(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	// In the worst order, since Kubernetes keeps none.
	order := []string{"executor-agent", "executor-echo", "executor-shell", "orchestrator", "nats"}
	if len(c.workloads) != len(order) {
		t.Fatalf("there are %d workloads, and this test starts %q", len(c.workloads), order)
	}
	pods := map[string][]*rig.Process{}
	for _, name := range order {
		pods[name] = c.start(name)
	}
	for _, name := range order {
		c.awaitProbes(name)
	}

	for i := range pods["orchestrator"] {
		host := podName("orchestrator", i)
		c.use(host)
		c.runPlan()
		// KEDA takes a missing series for an error, not for zero.
		for _, scaled := range objects(t, "k8s-keda", "ScaledObject") {
			series := scaled.Spec.Triggers[0].Metadata["valueLocation"]
			c.Until(series+" on "+host, func() bool {
				metrics, _ := c.get("https://" + c.address(host, 7420) + "/metrics")
				return strings.Contains(metrics, "\n"+series+" 0\n")
			})
		}
	}

	for _, name := range order[:4] {
		for _, p := range pods[name] {
			p.Signal(syscall.SIGTERM)
		}
		for _, p := range pods[name] {
			if strings.Contains(p.Exits(0).Stderr(), "x509:") {
				t.Errorf("%s distrusts a certificate", p)
			}
		}
	}
	for _, p := range pods["nats"] {
		if strings.Contains(p.Stderr(), "Violation") {
			t.Errorf("%s refused one of the programs something", p)
		}
	}
}

const (
	work      = "ROSTRUM_default_WORK"
	echoInbox = "rostrum.default.inbox.echo.test"
	echoInfo  = "$JS.API.CONSUMER.INFO." + work + ".echo"
	echoPull  = "$JS.API.CONSUMER.MSG.NEXT." + work + ".echo"
)

// as is the way in to the three servers for a user.
func (c *cluster) as(user, password string) natsbus.Config {
	var urls []string
	for i := range c.workloads["nats"].Spec.Replicas {
		urls = append(urls, "tls://"+c.address(podName("nats", i), 4222))
	}
	return natsbus.Config{URL: strings.Join(urls, ","), Replicas: len(urls), Options: []nats.Option{
		nats.RootCAs(filepath.Join(c.secrets, "ca.crt")), nats.UserInfo(user, password),
		nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}),
	}}
}

func connect(t *testing.T, cfg natsbus.Config) *nats.Conn {
	t.Helper()
	nc, err := nats.Connect(cfg.URL, cfg.Options...)
	expect.NoError(t, err)
	t.Cleanup(nc.Close)
	return nc
}

// wantRefused checks that the server has just refused nc the use of subject.
func wantRefused(t *testing.T, nc *nats.Conn, subject string) {
	t.Helper()
	// The refusal comes before the answer to the flush.
	expect.NoError(t, nc.Flush())
	if err := nc.LastError(); !errors.Is(err, nats.ErrPermissionViolation) || !strings.Contains(err.Error(), `"`+subject+`"`) {
		t.Errorf("%s was not refused", subject)
	}
}

func TestExecutorCredentials(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.start("nats")
	c.awaitProbes("nats")
	ctx, cancel := context.WithTimeout(t.Context(), rig.Timeout)
	defer cancel()

	account := c.as("store", c.secret("orchestrator")["NATS_PASSWORD"])
	dispatch := c.as("dispatcher", c.secret("orchestrator")["NATS_WORK_PASSWORD"])
	echo := c.as("executor-echo", c.secret("executor-echo")["NATS_PASSWORD"])
	var storage *streams.Storage
	// A server can be ready before the leader has heard from it.
	c.Until("the streams", func() bool {
		storage, _ = streams.Open(ctx, account, nil)
		return storage != nil
	})
	defer storage.Close()
	kept := store.Record{Key: "kept", Data: []byte("x")}
	expect.NoError(t, errors.Join(storage.Journal.Append(ctx, kept), storage.Blobs.Stream.Append(ctx, kept)))
	expect.Must(storage.Notebooks.Swap(ctx, "kept", 0, []byte("x")))
	dispatcher := expect.Must(natsbus.DialDispatcher(dispatch))
	defer dispatcher.Close()
	bustest.Queue(t, dispatcher, "echo")
	bustest.Queue(t, dispatcher, "shell")
	queue := expect.Must(jetstream.New(connect(t, dispatch)))

	var guarded []string
	for _, name := range []string{"JOURNAL", "BLOBS", "NOTEBOOKS"} {
		stream := "ROSTRUM_default_" + name
		guarded = append(guarded, "rostrum.default."+strings.ToLower(name)+".kept", "$JS.API.STREAM.PURGE."+stream, "$JS.API.STREAM.DELETE."+stream)
	}
	wantStorageIntact := func(t *testing.T) {
		t.Helper()
		js := expect.Must(jetstream.New(connect(t, account)))
		for _, name := range []string{"JOURNAL", "BLOBS", "NOTEBOOKS"} {
			stream, err := js.Stream(ctx, "ROSTRUM_default_"+name)
			expect.NoError(t, err)
			if state := stream.CachedInfo().State; state.Msgs != 1 || state.LastSeq != 1 {
				t.Errorf("%s has changed: %+v", name, state)
			}
		}
	}

	t.Run("are needed", func(t *testing.T) {
		for _, cfg := range []natsbus.Config{c.as("", ""), c.as("store", c.secret("executor-echo")["NATS_PASSWORD"])} {
			if nc, err := nats.Connect(cfg.URL, cfg.Options...); !errors.Is(err, nats.ErrAuthorization) {
				nc.Close()
				t.Errorf("connecting gave %v", err)
			}
		}
	})

	t.Run("can't write to storage", func(t *testing.T) {
		for _, role := range roles {
			nc := connect(t, c.as("executor-"+role, c.secret("executor-" + role)["NATS_PASSWORD"]))
			for _, subject := range guarded {
				expect.NoError(t, nc.Publish(subject, nil))
				wantRefused(t, nc, subject)
			}
		}
		wantStorageIntact(t)
	})

	t.Run("can't reach storage by a reply subject", func(t *testing.T) {
		watcher := connect(t, dispatch)
		for i, subject := range guarded {
			// The server refuses some reply subjects. Of the rest, the answer is awaited
			// in the executors' account, so that it can't still be on its way.
			answers := expect.Must(watcher.SubscribeSync(subject))
			expect.NoError(t, watcher.Flush())
			expect.Must(queue.Publish(ctx, fmt.Sprint("rostrum.default.work.echo.run.", i), []byte("{}")))
			for _, request := range []string{echoInfo, echoPull} {
				nc := connect(t, echo)
				c.Until("an answer to "+request+" on "+subject, func() bool {
					expect.NoError(t, errors.Join(nc.PublishRequest(request, subject, nil), nc.Flush()))
					if err := nc.LastError(); err != nil {
						return strings.Contains(err.Error(), `Reply of "`+subject+`"`)
					}
					answer, err := answers.NextMsg(time.Second)
					// A pulled message keeps its own subject.
					return err == nil && (answer.Subject == subject) == (request == echoInfo)
				})
			}
		}
		wantStorageIntact(t)
	})

	t.Run("can't take another role's work", func(t *testing.T) {
		expect.Must(queue.Publish(ctx, "rostrum.default.work.shell.run.0", []byte("{}")))
		nc := connect(t, echo)
		expect.Must(nc.SubscribeSync(echoInbox))
		for _, subject := range []string{
			"$JS.API.CONSUMER.MSG.NEXT." + work + ".shell",
			"$JS.API.CONSUMER.CREATE." + work + ".echo",
			"$JS.API.STREAM.MSG.GET." + work,
			"$JS.ACK." + work + ".shell.1.1.1.1.0",
			// An acknowledgement can pull, and this one could pass for echo's in the long form.
			"$JS.ACK." + work + ".shell." + work + ".echo.1.1.0",
			"rostrum.default.call.shell.name.claim",
			"rostrum.default.call.shell.name.report",
			"rostrum.default.call.agent.name.notes",
			"rostrum.default.work.shell.run.1",
		} {
			expect.NoError(t, nc.PublishRequest(subject, echoInbox, nil))
			wantRefused(t, nc, subject)
		}
		for _, subject := range []string{"rostrum.default.work.shell.>", "rostrum.default.inbox.shell.>", "rostrum.default.call.>", ">"} {
			expect.Must(nc.SubscribeSync(subject))
			wantRefused(t, nc, subject)
		}
		if info := expect.Must(queue.Consumer(ctx, work, "shell")).CachedInfo(); info.NumPending != 1 || info.Delivered.Consumer != 0 {
			t.Errorf("shell's queue has been drawn from: %+v", info)
		}
	})
}
