//go:build slow

package deploy

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

type named struct{ Name string }

// object has the fields that the tests need, from every kind of manifest.
type object struct {
	Kind       string
	Metadata   struct{ Name, Namespace string }
	StringData map[string]string `yaml:"stringData"`
	Resources  []string
	Spec       struct {
		Replicas int
		Template struct{ Spec podSpec }

		Target   named `yaml:"scaleTargetRef"`
		Triggers []struct{ Metadata map[string]string }
		Secrets  []struct{ Name, Key string } `yaml:"secretTargetRef"`
	}
}

type podSpec struct {
	Grace      int `yaml:"terminationGracePeriodSeconds"`
	Containers []containerSpec
	Volumes    []struct {
		Name      string
		ConfigMap named `yaml:"configMap"`
		Secret    struct {
			Name string `yaml:"secretName"`
		}
	}
}

type containerSpec struct {
	Image         string
	Dir           string `yaml:"workingDir"`
	Command, Args []string
	Env           []struct {
		Name, Value string
		From        struct {
			Field struct {
				Path string `yaml:"fieldPath"`
			} `yaml:"fieldRef"`
		} `yaml:"valueFrom"`
	}
	EnvFrom []struct {
		Secret named `yaml:"secretRef"`
	} `yaml:"envFrom"`
	Ports []struct {
		Name   string
		Number int `yaml:"containerPort"`
	}
	Mounts []struct {
		Name string
		Path string `yaml:"mountPath"`
	} `yaml:"volumeMounts"`
	Startup   *probe `yaml:"startupProbe"`
	Readiness *probe `yaml:"readinessProbe"`
	Liveness  *probe `yaml:"livenessProbe"`
}

type probe struct {
	Get struct{ Scheme, Port, Path string } `yaml:"httpGet"`
}

// objects returns by name those of the given kinds that a kustomization lists.
func objects(t *testing.T, dir string, kinds ...string) map[string]object {
	found := map[string]object{}
	for _, file := range documents[object](t, dir+"/kustomization.yaml")[0].Resources {
		if filepath.Ext(file) != ".yaml" {
			continue
		}
		for _, o := range documents[object](t, filepath.Join(dir, file)) {
			if slices.Contains(kinds, o.Kind) {
				found[o.Metadata.Name] = o
			}
		}
	}
	return found
}

func workloads(t *testing.T) map[string]object { return objects(t, "k8s", "StatefulSet", "Deployment") }

func (o object) container() containerSpec { return o.Spec.Template.Spec.Containers[0] }

// kubernetesSecrets returns the values of each Secret in a folder that mksecrets made.
func kubernetesSecrets(t *testing.T, dir string) map[string]map[string]string {
	secrets := map[string]map[string]string{}
	for _, o := range documents[object](t, dir+"/kubernetes/*.yaml") {
		secrets[o.Metadata.Name] = o.StringData
	}
	return secrets
}

func TestGracePeriodsCoverDrain(t *testing.T) {
	for _, role := range roles {
		w := workloads(t)["executor-"+role]
		wantGrace(t, w.container().Args, time.Duration(w.Spec.Template.Spec.Grace)*time.Second)
		s := compose(t).Services["executor-"+role]
		wantGrace(t, s.Command, expect.Must(time.ParseDuration(s.Grace)))
	}
}

func TestNATSImageIsTheTestedVersion(t *testing.T) {
	if image := workloads(t)["nats"].container().Image; !strings.HasSuffix(image, ":"+server.VERSION+"-alpine") {
		t.Errorf("the image is %s, but go.mod has %s", image, server.VERSION)
	}
}

func TestNATSConfiguration(t *testing.T) {
	c := newCluster(t)
	pod, env := c.preparePod("nats", 0)
	for name, value := range env {
		t.Setenv(name, value)
	}
	opts, err := server.ProcessConfigFile(pod.rewrite(flagValue(c.workloads["nats"].container().Args, "config")))
	expect.NoError(t, err)
	if !opts.SyncAlways {
		t.Error("writes are acknowledged before they are synced")
	}
	accounts := map[string]string{"store": "STORE", "dispatcher": "WORK", "system": "SYS"}
	for _, role := range roles {
		accounts["executor-"+role] = "WORK"
	}
	if len(opts.Users) != len(accounts) {
		t.Errorf("%d users, want %d", len(opts.Users), len(accounts))
	}
	passwords := map[string]bool{"": true}
	for _, user := range opts.Users {
		if user.Account.Name != accounts[user.Username] {
			t.Errorf("%s is in account %s", user.Username, user.Account.Name)
		}
		if passwords[user.Password] {
			t.Errorf("%s has no password of its own", user.Username)
		}
		passwords[user.Password] = true
		if role, ok := strings.CutPrefix(user.Username, "executor-"); ok {
			publish, subscribe := bus.Namespace("").ExecutorSubjects(role)
			if p := user.Permissions; !slices.Equal(p.Publish.Allow, publish) || !slices.Equal(p.Subscribe.Allow, subscribe) || p.Response != nil {
				t.Errorf("%s may publish to %q and subscribe to %q, want %q and %q", user.Username, p.Publish.Allow, p.Subscribe.Allow, publish, subscribe)
			}
		}
	}
}

func TestCertificatesNameTheShippedHosts(t *testing.T) {
	dir := makeSecrets(rig.New(t))
	secrets := kubernetesSecrets(t, dir)
	wantNames(t, secrets["nats-routes-tls"]["tls.crt"], read("k8s/nats.conf"))
	wantNames(t, secrets["orchestrator-tls"]["tls.crt"], read("k8s-keda/scaling.yaml"))
	wantNames(t, read(dir, "compose/tls.crt"), read("compose.yaml"))
	for name, w := range workloads(t) {
		if name != "nats" {
			wantNames(t, secrets["nats-tls"]["tls.crt"], strings.Join(w.container().Args, " "))
		}
	}
	for _, name := range []string{"orchestrator-tls", "keda-tls", "nats-tls"} {
		if parseCertificate(secrets[name]["tls.crt"]).CheckSignatureFrom(parseCertificate(secrets["nats-routes-tls"]["ca.crt"])) == nil {
			t.Errorf("%s could join the NATS cluster", name)
		}
	}
}

func TestAutoscalersFitTheBase(t *testing.T) {
	scaled := objects(t, "k8s-keda", "ScaledObject")
	for _, role := range roles {
		spec := scaled["executor-"+role].Spec
		args, trigger := workloads(t)[spec.Target.Name].container().Args, spec.Triggers[0].Metadata
		if trigger["valueLocation"] != `rostrum_tasks_ready{role="`+flagValue(args, "role")+`"}` || trigger["targetValue"] != flagValue(args, "slots") {
			t.Errorf("%q is scaled by %v", args, trigger)
		}
	}
	secrets := kubernetesSecrets(t, makeSecrets(rig.New(t)))
	for _, ref := range objects(t, "k8s-keda", "TriggerAuthentication")["orchestrator"].Spec.Secrets {
		if secrets[ref.Name][ref.Key] == "" {
			t.Errorf("no Secret %s has %s", ref.Name, ref.Key)
		}
	}
}

func TestSecretsAreNeverOverwritten(t *testing.T) {
	r := rig.New(t)
	dir := makeSecrets(r)
	before := read(dir, "kubernetes/credentials.yaml")
	r.Command("mksecrets", dir).Start().Exits(1).Says("exists")
	if read(dir, "kubernetes/credentials.yaml") != before {
		t.Error("the credentials changed")
	}
	if mode := expect.Must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
		t.Errorf("the folder's mode is %o", mode)
	}
	if read(makeSecrets(rig.New(t)), "admin-token") == read(dir, "admin-token") {
		t.Error("two installations have one token")
	}
}

func TestSecretsForAnotherNamespaceAndHost(t *testing.T) {
	dir := makeSecrets(rig.New(t), "-namespace", "team", "-host", "rostrum.example.com", "-host", "192.0.2.1")
	for _, o := range documents[object](t, dir+"/kubernetes/*.yaml") {
		if o.Metadata.Namespace != "team" {
			t.Errorf("%s is in namespace %q", o.Metadata.Name, o.Metadata.Namespace)
		}
	}
	for _, host := range []string{"orchestrator.team.svc", "rostrum.example.com", "192.0.2.1"} {
		expect.NoError(t, parseCertificate(kubernetesSecrets(t, dir)["orchestrator-tls"]["tls.crt"]).VerifyHostname(host))
	}
}

func TestSecretsRefuseBadUsage(t *testing.T) {
	r := rig.New(t)
	for _, args := range [][]string{{}, {"a", "b"}, {"-namespace", "A b", "a"}, {"-host", "https://example.com", "a"}} {
		r.Command("mksecrets", args...).Start().Exits(2).Says("Usage")
	}
	if made := expect.Must(filepath.Glob(r.Dir + "/*")); len(made) > 0 {
		t.Errorf("made %q", made)
	}
}
