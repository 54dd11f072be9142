package conformance

import (
	"encoding/json"
	"flag"
	"path/filepath"
	"slices"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/sdk/internal/sdktest"
)

var otherWorker = flag.String("worker", "", "test this worker, a JSON list of a program and its arguments, and not the packages")

func TestMain(m *testing.M) { rig.Main(m) }

// A group's cases run side by side, on one server.
type group map[string]func(*testing.T, *fleet)

var groups = map[string]group{
	"Task": taskCases, "Once": onceCases, "Wait": waitCases, "Failure": failureCases, "Process": processCases, "Client": clientCases,
}

func TestConformance(t *testing.T) {
	workers := map[string]func(testing.TB) []string{
		"python": func(t testing.TB) []string {
			return []string{sdktest.Python(t), "-B", expect.Must(filepath.Abs("worker.py"))}
		},
		"javascript": func(t testing.TB) []string {
			return []string{sdktest.Node(t), expect.Must(filepath.Abs("worker.mjs"))}
		},
	}
	if *otherWorker != "" {
		var command []string
		expect.NoError(t, json.Unmarshal([]byte(*otherWorker), &command))
		workers = map[string]func(testing.TB) []string{"other": func(testing.TB) []string { return command }}
	}
	for language, command := range workers {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			f := startFleet(t, slices.Clip(command(t)))
			for prefix, cases := range groups {
				for name, test := range cases {
					t.Run(prefix+" "+name, func(t *testing.T) {
						t.Parallel()
						test(t, f)
					})
				}
			}
		})
	}
}
