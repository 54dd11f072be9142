package plan

import (
	"encoding/json"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/schema"
	"example.com/rostrum/internal/testing/expect"
)

func TestJSONSchemaHasTheParsersKeys(t *testing.T) {
	type object struct {
		Properties  map[string]struct{ Description string }
		Definitions map[string]object
	}
	var root object
	expect.NoError(t, json.Unmarshal(JSONSchema(), &root))
	root.Definitions["plan"] = root
	parsers := map[string]*document.Keys{
		"plan": planKeys, "fields": stepKeys, "review": reviewKeys, "limits": limitKeys,
		"backoff": backoffKeys, "questions": questionKeys, "workspace": workspaceKeys,
		"concurrency": concurrencyKeys, "triggers": triggerKeys, "schedule": scheduleKeys, "webhook": webhookKeys,
	}
	for name, keys := range parsers {
		properties := root.Definitions[name].Properties
		if got, want := slices.Sorted(maps.Keys(properties)), slices.Sorted(slices.Values(keys.Known)); !slices.Equal(got, want) {
			t.Errorf("plan.schema.json gives %s the keys %v, and the parser %v", name, got, want)
		}
		for key, property := range properties {
			if property.Description == "" {
				t.Errorf("%s.%s has no description", name, key)
			}
		}
	}
}

var compiledJSONSchema = expect.Must(schema.Compile(JSONSchema()))

// misfit checks a plan's text against the JSON Schema.
func misfit(source string) error {
	r, root := document.Read("plan", []byte(source))
	if root == nil {
		return r.Err()
	}
	return compiledJSONSchema.Check(r.JSON(root))
}

func TestPublishedPlansFitTheJSONSchema(t *testing.T) {
	checked := 0
	block := regexp.MustCompile("(?ms)^```yaml\n(.*?)^```$")
	isPlan := regexp.MustCompile(`(?m)^steps:`)
	for _, root := range []string{"../examples", "../docs", "../README.md"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			ext := filepath.Ext(path)
			if err != nil || ext != ".md" && ext != ".yaml" {
				return err
			}
			data, err := os.ReadFile(path)
			sources := [][]string{{"", string(data)}}
			if ext == ".md" {
				sources = block.FindAllStringSubmatch(string(data), -1)
			}
			for _, source := range sources {
				if isPlan.MatchString(source[1]) {
					checked++
					if err := misfit(source[1]); err != nil {
						t.Errorf("%s: %v", path, err)
					}
				}
			}
			return err
		})
		expect.NoError(t, err)
	}
	if checked < 10 {
		t.Errorf("found only %d plans", checked)
	}
}

func TestJSONSchemaAgreesWithTheParser(t *testing.T) {
	for valid, sources := range map[bool][]string{
		true: {
			"steps: []",
			"{$schema: plan.schema.json, x-base: &base {run: x}, steps: [{<<: *base, id: a}]}",
			"{defaults: {role: echo, retries: 2}, steps: [{id: 028}, {id: b, needs: 028, retries: null}]}",
			"{workspace: {url: x, ref: main}, inputs: {a: null, b: true}, limits: {usd: 0.5, timeout: 1d 2h}, steps: []}",
			"id: a, run: true, env: {V: 1.10, L: [1]}, idle_timeout: none, acceptance: Works",
			"id: a, run: 'echo $${{', backoff: {initial: 0s}, timeout: 30 s, questions: {role: none}",
			"id: a, plan: {steps: [{id: b, ask: Well}]}, allow_roles: [], if: false, for_each: [1]",
			`id: a, plan: "${{ {'steps': []} }}\n", allow_roles: agent`,
			"{title: 7, labels: {a/b: 1.10}, priority: -3, concurrency: {key: k, limit: 2, cancel: true}, steps: []}",
			"{on: {schedule: {cron: '@daily', zone: Asia/Tokyo}, webhook: {verify: token, secret_env: S, inputs: '${{ event.body }}'}}, steps: []}",
			"{on: {schedule: [{every: 1s, overlap: allow, catch_up: none}, {cron: 0 3 * * mon}]}, steps: []}",
			"id: a, sleep: 1d 2h, concurrency: {key: 1}", "id: a, sleep: 2030-01-31T09:00:00Z", `id: a, sleep: "${{ 1 }}s"`,
			"id: a, wait: ci.done, timeout: 2h, output: {type: boolean}",
		},
		false: {
			"{name: x}", "steps: {a: {run: x}}", "{jobs: [], steps: []}", "{defaults: {id: a}, steps: []}",
			"{limits: {usd: 0}, steps: []}", "{limits: {budget: 1}, steps: []}", "{inputs: {a: string}, steps: []}",
			"steps: [{run: x}]", "id: 'a[0]', run: x", "id: a, run: x, depends_on: b", "id: a, run: x, prompt: y",
			"id: a, run: 'echo ${{ 1 }}'", "id: a, run: x, env: {ROSTRUM_RUN: x}", "id: a, prompt: ' '",
			"id: a, run: x, timeout: 30", "id: a, run: x, timeout: soon", "id: a, run: x, retries: -1",
			"id: a, run: x, on_lost: ignore", "id: a, role: Coder", "id: a, run: x, if: inputs.deep",
			"id: a, run: x, for_each: files", "id: a, run: x, output: string", "id: a, run: x, reviews: [{id: r}]",
			"id: a, plan: {steps: [{id: b, cmd: x}]}", "id: a, plan: {workspace: {path: .}, steps: []}",
			"{labels: [a], steps: []}", "{labels: {a=b: c}, steps: []}", "{priority: high, steps: []}", "{concurrency: k, steps: []}",
			"{on: push, steps: []}", "{on: {schedule: {}}, steps: []}", "{on: {schedule: {cron: '0 0 0 * * *'}}, steps: []}",
			"{on: {schedule: {cron: '@daily', every: 1d}}, steps: []}", "{on: {webhook: {verify: github}}, steps: []}",
			"id: a, sleep: 5", "id: a, sleep: none", "id: a, sleep: 1s, wait: x", "id: a, run: x, sleep: 1s", "id: a, wait: a/b",
			"id: a, run: x, concurrency: {key: k, cancel: true}", "id: a, plan: {concurrency: {key: k, cancel: true}, steps: []}",
		},
	} {
		for _, source := range sources {
			if strings.HasPrefix(source, "id:") {
				source = "steps: [{" + source + "}]"
			}
			_, fault := Parse("plan", []byte(source))
			if err := misfit(source); (err == nil) != valid || (fault == nil) != valid {
				t.Errorf("%s: want valid = %v; the schema says %v, and the parser %v", source, valid, err, fault)
			}
		}
	}
}
