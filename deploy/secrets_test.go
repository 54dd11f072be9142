package deploy

import (
	"os"
	"path/filepath"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

func TestSecretsAreNeverOverwritten(t *testing.T) {
	r := rig.New(t)
	dir := makeSecrets(r)
	before := read(dir, "kubernetes/credentials.yaml")
	r.Command("mksecrets", dir).Start().Exits(1).Says("exists")
	if read(dir, "kubernetes/credentials.yaml") != before {
		t.Error("the credentials changed")
	}
	if mode := must(os.Stat(dir)).Mode().Perm(); mode != 0o700 {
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
		check(t, parseCertificate(kubernetesSecrets(t, dir)["orchestrator-tls"]["tls.crt"]).VerifyHostname(host))
	}
}

func TestSecretsRefuseBadUsage(t *testing.T) {
	r := rig.New(t)
	for _, args := range [][]string{{}, {"a", "b"}, {"-namespace", "A b", "a"}, {"-host", "https://example.com", "a"}} {
		r.Command("mksecrets", args...).Start().Exits(2).Says("Usage")
	}
	if made := must(filepath.Glob(r.Dir + "/*")); len(made) > 0 {
		t.Errorf("made %q", made)
	}
}
