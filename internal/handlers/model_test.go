package handlers

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"testing"

	"example.com/rostrum/agent"
	"example.com/rostrum/bus"
	"example.com/rostrum/internal/handlers/prices"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
	"example.com/rostrum/roles"
)

// defined reads a model from its fields in a roles file.
func defined(t *testing.T, fields string) roles.Model {
	t.Helper()
	file, err := roles.Parse("roles.yaml", []byte("models: {m: {"+fields+"}}\nroles: {a: {agent: {model: m}}}"))
	expect.NoError(t, err)
	return file.Models["m"]
}

// prepared contacts no server.
func prepared(t *testing.T, fields string) agent.Endpoint {
	t.Helper()
	e, err := endpoint("m", defined(t, fields), true)
	expect.NoError(t, err)
	return e
}

func TestAModelsSettingsReachItsServer(t *testing.T) {
	t.Setenv("TEAM", "blue-secret")
	t.Setenv("CODE", "query-secret")
	for _, api := range []string{"openai", "openai-responses", "anthropic"} {
		server := modeltest.Start(t, modeltest.Replies(modeltest.Say("ok")))
		role, file := withModel(defined(t, fmt.Sprintf(`api: %s, model: m, base_url: "%s?code=${CODE}", reasoning: high, temperature: 0,
			headers: {X-Team: "team-${TEAM}", X-Home: "${HOME}"}, body: {metadata: {id: 9007199254740993, note: "${TEAM}"}}`, api, server.URL)))
		returns(t, role, file, bus.Task{Prompt: "Go."}, `"ok"`)
		r := server.Requests()[0]
		expect.Equal(t, []string{r.Query, r.Header.Get("X-Team"), string(r.Fields["temperature"]), string(r.Fields["metadata"])},
			[]string{"code=query-secret", "team-blue-secret", "0", `{"id":9007199254740993,"note":"${TEAM}"}`})
		expect.Has(t, string(expect.Must(json.Marshal(r.Fields))), `effort":"high"`)

		returns(t, roles.Builtin()["shell"], file, bus.Task{Script: `echo "${TEAM-unset} ${CODE-unset} ${HOME+set}"`}, `"unset unset set"`)
		if masked := secrets(role.Agent.MCP, file.Models); !slices.Contains(masked, "blue-secret") || !slices.Contains(masked, "query-secret") {
			t.Error("a header's or the query's variable is not masked")
		}
	}
}

func TestAKeyInAHeader(t *testing.T) {
	setenv(t, map[string]string{"MY_KEY": "k"})
	prepared(t, `api: anthropic, model: m, headers: {x-api-key: "${MY_KEY}"}`)
	prepared(t, `api: openai, model: m, base_url: "https://models.invalid/openai/v1", headers: {api-key: "${MY_KEY}"}`)
	for fields, want := range map[string]string{
		`api: openai, model: m, headers: {X-Team: blue}`:                         "api.openai.com needs a key",
		`api: openai, model: m, base_url: "https://eu.api.openai.com/v1"`:        "eu.api.openai.com needs a key",
		`api: openai, model: m, headers: {Authorization: "Bearer ${NOT_THERE}"}`: "NOT_THERE is empty, and the header Authorization needs it",
	} {
		_, err := endpoint("m", defined(t, fields), true)
		expect.Error(t, err, want)
	}
}

func TestAWorkspaceGoesOnlyWithAnthropicsKey(t *testing.T) {
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if id := r.Header.Get("Anthropic-Workspace-Id"); id != "" {
			return modeltest.Say(id)
		}
		return modeltest.Refuse(400, "anthropic-workspace-id is required when authenticating with an identity-linked API key")
	})
	setenv(t, map[string]string{"ANTHROPIC_API_KEY": "k", "MY_KEY": "k", "ANTHROPIC_WORKSPACE_ID": "ambient"})
	model := "api: anthropic, model: m, base_url: '" + server.URL + "', key_env: "
	for fields, want := range map[string]string{"": "ambient", ", headers: {Anthropic-Workspace-Id: own}": "own"} {
		reply, _ := ask(t, prepared(t, model+"ANTHROPIC_API_KEY"+fields))
		expect.Equal(t, reply.Text, want)
	}
	_, failure := ask(t, prepared(t, model+"MY_KEY"))
	expect.Error(t, failure, "identity-linked", "in the model's headers")
}

func TestASilentServerMeetsTheModelsIdleTimeout(t *testing.T) {
	server := modeltest.Start(t, modeltest.Replies(modeltest.Reply{Hang: true}))
	for _, api := range []string{"openai", "openai-responses", "anthropic"} {
		_, failure := ask(t, prepared(t, "model: m, idle_timeout: 20ms, base_url: '"+server.URL+"', api: "+api))
		expect.Error(t, failure, "20ms")
	}
}

func TestOpenAIsOwnAddressMeansResponses(t *testing.T) {
	for url, want := range map[string]string{
		"":                                   "*openai.Responses",
		"https://API.openai.com:443/v1/":     "*openai.Responses",
		"https://eu.api.openai.com/v1":       "*openai.Responses",
		"https://api.openai.com.invalid/v1":  "*openai.Model",
		"http://127.0.0.1/v1?api.openai.com": "*openai.Model",
	} {
		setenv(t, map[string]string{"ROSTRUM_MODEL": "openai/gpt-5.6", "OPENAI_API_KEY": "k", "OPENAI_BASE_URL": url})
		expect.Equal(t, fmt.Sprintf("%T", expect.Must(endpointFromEnvironment()).Model), want)
	}
}

func TestAQueryDoesNotSplitARate(t *testing.T) {
	expect.Equal(t,
		prepared(t, `api: openai, model: m, base_url: "http://127.0.0.1/v1/?key=a"`).Gate,
		prepared(t, `api: openai, model: m, base_url: "http://127.0.0.1/v1"`).Gate)
}

func TestThePriceFollowsWhereAndHowAModelIsServed(t *testing.T) {
	noClouds(t)
	t.Setenv("MY_KEY", "k")
	const bedrock, vertex = "api: bedrock, region: us-east-1, model: ", "api: vertex, project: p, model: "
	for _, c := range []struct {
		fields, listed string
		factor         float64
	}{
		{bedrock + "global.anthropic.claude-sonnet-5", "claude-sonnet-5", 1},
		{bedrock + "us.anthropic.claude-opus-4-6-v1", "claude-opus-4-6", 1.1},
		{bedrock + "'eu.anthropic.claude-haiku-4-5-20251001-v1:0'", "claude-haiku-4-5", 1.1},
		{bedrock + "us-gov.anthropic.claude-sonnet-5", "", 0},
		{bedrock + "'arn:aws:bedrock:us-east-1:1:application-inference-profile/a'", "", 0},
		{"api: bedrock, region: us-gov-west-1, model: anthropic.claude-sonnet-5", "", 0},
		{vertex + "claude-haiku-4-5@20251001", "claude-haiku-4-5", 1},
		{vertex + "claude-sonnet-5, region: eu", "claude-sonnet-5", 1.1},
		{"api: anthropic, model: claude-sonnet-5, body: {inference_geo: us}", "claude-sonnet-5", 1.1},
		{"api: anthropic, model: claude-opus-5, body: {speed: fast}", "", 0},
		{"api: openai, model: gpt-5.4, base_url: 'https://eu.api.openai.com/v1'", "gpt-5.4", 1.1},
		{"api: openai, model: gpt-5.4, body: {service_tier: auto}", "gpt-5.4", 1},
		{"api: openai, model: gpt-5.4, body: {service_tier: priority}", "", 0},
	} {
		got := prepared(t, c.fields+", key_env: MY_KEY").Price
		list, known := prices.Lookup(c.listed)
		if known != (got != nil) || known != (c.factor > 0) || known && math.Abs(got.Output-c.factor*list.Output) > 1e-9 {
			t.Errorf("%s: got %+v, want %v times %+v", c.fields, got, c.factor, list)
		}
	}
}

func TestBedrocksKeyIsASecretWithNoRolesFile(t *testing.T) {
	t.Setenv("AWS_BEARER_TOKEN_BEDROCK", "amazons-secret")
	if !slices.Contains(secrets(nil, nil), "amazons-secret") {
		t.Error("it is not masked")
	}
}

func TestAPlainWordInAHeaderIsNoSecret(t *testing.T) {
	t.Setenv("STAGE", "production")
	t.Setenv("GATE_PASSWORD", "swordfish")
	t.Setenv("TENANT", "t-81f3a9c2")
	model := roles.Model{Headers: map[string]string{"X-Who": "${STAGE} ${GATE_PASSWORD} ${TENANT}"}}
	expect.Equal(t, fmt.Sprint(keyVariables(map[string]roles.Model{"m": model})), "[GATE_PASSWORD TENANT]")
}

func TestAVariableInAQueryStaysOneValue(t *testing.T) {
	t.Setenv("RAW", "a+b &c=")
	t.Setenv("ESCAPED", "a%2Bb")
	expect.Equal(t, expect.Must(expandURL("http://127.0.0.1/v1?k=${RAW}&l=${ESCAPED}")), "http://127.0.0.1/v1?k=a%2Bb%20%26c%3D&l=a%2Bb")
}
