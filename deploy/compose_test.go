package deploy

import (
	"cmp"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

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
