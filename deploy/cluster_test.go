package deploy

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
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
