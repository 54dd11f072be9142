package process

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"example.com/rostrum/internal/base/ownenv"
)

// Minimal returns the basic part of this process's environment, and the
// variables named in more.
func Minimal(more []string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !ownenv.IsBasic(name) && !slices.Contains(more, name)
	})
}

// inherit returns the part of this process's environment that children may see.
func inherit(withhold []string) []string {
	return slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, value, _ := strings.Cut(entry, "=")
		return ownenv.IsCredential(name, value) || slices.Contains(withhold, name)
	})
}

// Set gives the runner's processes a variable, in place of any that they would inherit. It must be called before Handle.
func (r *Runner) Set(name, value string) { r.inherited = append(r.inherited, name+"="+value) }

// BypassProxy has the runner's processes call loopback directly, even if their other requests go through a proxy.
func (r *Runner) BypassProxy() {
	if !slices.ContainsFunc(r.inherited, func(entry string) bool {
		name, _, _ := strings.Cut(strings.ToLower(entry), "=")
		return name == "http_proxy" || name == "all_proxy"
	}) {
		return
	}
	// Programs read either spelling.
	for name, other := range map[string]string{"no_proxy": "NO_PROXY", "NO_PROXY": "no_proxy"} {
		hosts, set := os.LookupEnv(name)
		if !set {
			hosts = os.Getenv(other)
		}
		if hosts != "*" {
			r.Set(name, strings.TrimPrefix(hosts+",127.0.0.1", ","))
		}
	}
}

const useInput = "pass the value as the step's `input`, and read it from standard input"

// environment returns one attempt's variables. Of two with one name, os/exec
// keeps the later.
func environment(inherited []string, t *Task, resultFile string) ([]string, error) {
	env := append(make([]string, 0, len(inherited)+len(t.Env)+6), inherited...)
	for name, value := range t.Env {
		if name == "" || strings.ContainsAny(name, "=\x00") {
			return nil, fmt.Errorf("env: %.80q can't be a variable's name", name)
		}
		if strings.ContainsRune(value, 0) {
			return nil, fmt.Errorf("env %s contains a NUL byte, which no variable can hold: %s", name, useInput)
		}
		env = append(env, name+"="+value)
	}
	return append(env,
		"ROSTRUM_RUN="+t.Run,
		"ROSTRUM_STEP="+t.Step,
		"ROSTRUM_ATTEMPT="+strconv.Itoa(t.Attempt),
		"ROSTRUM_ROUND="+strconv.Itoa(t.Round),
		"ROSTRUM_KEY="+t.Key,
		"ROSTRUM_RESULT="+resultFile,
	), nil
}

// tooLargeForExec explains E2BIG. The system's limit varies, so the largest
// variable is named after the fact instead of being checked beforehand.
func tooLargeForExec(env []string) error {
	name, value, _ := strings.Cut(slices.MaxFunc(env, func(a, b string) int { return len(a) - len(b) }), "=")
	return fmt.Errorf("the environment is too large to start a process (env %s has %d bytes): %s", name, len(value), useInput)
}
