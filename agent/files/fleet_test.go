package files

import (
	"context"
	"crypto/sha512"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/shell"
	"example.com/rostrum/executor"
	"example.com/rostrum/executor/executortest"
	"example.com/rostrum/internal/base/ctime"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

// script is a model that makes its calls, each a name, a space and arguments, and then approves.
type script struct {
	calls        []string
	instructions string
	results      []string
}

func (m *script) Call(_ context.Context, req agent.Request) (agent.Reply, error) {
	m.instructions, m.results = req.Instructions, nil
	for _, message := range req.Messages {
		for _, r := range message.Results {
			m.results = append(m.results, r.Text)
		}
	}
	if len(m.results) == len(m.calls) {
		return agent.Reply{Text: `{"approved": true}`}, nil
	}
	name, arguments, _ := strings.Cut(m.calls[len(m.results)], " ")
	return agent.Reply{Stop: agent.CalledTool, Calls: []agent.ToolCall{{ID: "1", Name: name, Arguments: arguments}}}, nil
}

func (m *script) shown() string { return m.instructions + "\n" + strings.Join(m.results, "\n") }

func command(text string) string { return `shell {"command":` + string(jsonv.Must(text)) + `}` }

// run carries out a plan in the fixture's folder, with an agent for each script, and returns the log of step a.
func (f fixture) run(plan string, roles map[string]*script, skills ...string) (log string) {
	f.Helper()
	filesAreOlder := time.After(2 * ctime.Tick) // than the run, even by the coarse clock that stamps them
	f.Chdir(f.dir)
	f.Setenv("XDG_CACHE_HOME", f.TempDir())
	sh, err := shell.New(shell.Config{NoSandbox: true})
	expect.NoError(f, err)
	fleet := executortest.Start(f.T, func(ex *executor.Executor) {
		for name, model := range roles {
			var c Config
			a := &agent.Agent{
				Models:       []agent.Endpoint{{Name: "m", Model: model}},
				Capabilities: []agent.Capability{Instructions(c), Read(c), Write(c), Skills(c, skills...), sh, agent.Delegate("helper")},
			}
			executor.Handle(ex, name, a.Handle, executor.Clones("*"))
		}
	})
	<-filesAreOlder
	run := fleet.Run(plan, nil)
	logs, err := fleet.Client.Logs(f.Context(), run.ID, "a")
	if err != nil || run.Status != runs.Succeeded {
		f.Fatalf("%v: %+v", err, run)
	}
	for _, l := range logs {
		log += l.Text
	}
	return log
}

// has checks text for each word, or if that starts with !, for its absence.
func (f fixture) has(text, words string) {
	f.Helper()
	expect.Has(f, text, strings.Fields(words)...)
}

// madeUpKey opens nothing.
func madeUpKey(seed string) (text string, lines []string) {
	for i := range 5 {
		sum := sha512.Sum384(fmt.Append(nil, seed, i))
		lines = append(lines, base64.StdEncoding.EncodeToString(sum[:]))
	}
	return "-----BEGIN PRIVATE KEY-----\n" + strings.Join(lines, "\n") + "\n-----END PRIVATE KEY-----\n", lines
}

const oneStep = "steps: [{id: a, role: worker, prompt: Work.}]"

func TestNoToolShowsASecretOfTheWorkingDirectory(t *testing.T) {
	key, lines := madeUpKey("a")
	f := setUp(t, `mkdir -p api/deep .agents/skills/s; printf %s '`+key+`' >api/deep/login
		git init -q; echo A_TOKEN=hush-old-01 >.env; git add .env; git -c user.name=u -c user.email=u@example.com commit -qm One
		printf 'PORT=8080\nA_TOKEN=hush-0001\n' >.env; echo B_KEY=hush-0002 >api/deep/prod.env; echo C_KEY=hush-0003 >later
		echo RULES hush-0001 >AGENTS.md; printf -- '---\ndescription: USE hush-0002\n---\nBODY hush-0001' >.agents/skills/s/SKILL.md`)
	model := &script{calls: []string{
		`read_file {"path":".env"}`, `grep {"pattern":"hush-000[12]"}`, `skill {"name":"s"}`,
		command("sed -n 3p api/deep/login; tail -n 2 api/deep/login; head -c 50 api/deep/login; echo; cat api/deep/prod*"),
		command("git diff"), command("git show HEAD:.env"), command("head -c 26 .env"),
		command(`mv later .env.local; cut -d= -f2 .e*l`), command("mv .env.local gone"), `read_file {"path":"gone"}`,
	}}
	log := f.run(oneStep, map[string]*script{"worker": model})
	f.has(model.shown(), "RULES USE BODY PORT=8080 A_TOKEN=[secret] B_KEY=[secret] C_KEY=[secret] -----END")
	f.has(strings.ReplaceAll(model.shown()+log, "hush-000[12]", ""), "!hush !"+lines[0][:10]+" !"+lines[1]+" !"+lines[4])
}

func TestTheMaskSparesWhatTheModelWrites(t *testing.T) {
	key, _ := madeUpKey("a")
	content := "A_KEY=made-up-01\n" + key
	f := setUp(t, "echo A_KEY=made-up-01 >.env")
	write := `write_file {"path":"fixture","content":` + string(jsonv.Must(content)) + `}`
	f.run(oneStep, map[string]*script{"worker": {calls: []string{write, `read_file {"path":"fixture"}`, write, command("echo made-up-01 >>fixture")}}})
	expect.Equal(t, f.sh("cat fixture"), content+"made-up-01\n")
}

func TestNoToolWritesAMaskBack(t *testing.T) {
	f := setUp(t, `printf 'PORT=1\nA_KEY="value-0001"\n' >.env`)
	model := &script{calls: []string{
		command("cat >./.env <<EOF\nPORT=2\nA_KEY=\"[secret]\"\nEOF"), command("echo 'Values in .env are shown as [secret].' >notes"),
	}}
	f.run(oneStep, map[string]*script{"worker": model})
	f.has(model.results[0], "Refused destroy")
	f.has(f.sh("cat .env notes"), "PORT=1 value-0001 Values")
}

func TestAnAgentMasksItsExecutorsSecrets(t *testing.T) {
	t.Setenv("DEPLOY_TOKEN", "value-0001")
	f, model := setUp(t, "echo It is value-0001. >notes"), &script{calls: []string{`read_file {"path":"notes"}`}}
	f.run(oneStep, map[string]*script{"worker": model})
	f.has(model.shown(), "[secret]. !value")
}

// The fixture's own mask knows nothing, as for a file that the agent's search didn't reach.
func TestAPartOfAFileIsMaskedByWhatSurroundsIt(t *testing.T) {
	key, lines := madeUpKey("a")
	f := setUp(t, `{ seq 100000; printf %s '`+key+`'; seq 100000; } >big; printf %s '{"k":`+string(jsonv.Must(key))+`,"id":7}' >account.json
		printf 'A_KEY=value-0001 # live\n' >.env; printf 'hit%290s%s.' '' value-0001-0002 >wide`)
	f.gives("read_file", args{"path": "big", "offset": 100003, "limit": 1}, "[secret]\n[These are lines 100003 to 100003: continue with offset 100004.]")
	f.gives("grep", args{"pattern": `\Q` + lines[2][5:15], "path": "big"}, "big:100004:[secret]")
	f.gives("read_file", args{"path": ".env", "skip": 12}, "[secret] # live\n")
	for _, call := range []struct {
		tool string
		args
	}{{"read_file", args{"skip": 150}}, {"grep", args{"pattern": "id.:7"}}, {"grep", args{"pattern": "^."}}} {
		call.args["path"] = "account.json"
		got, _ := f.call(call.tool, call.args)
		f.has(got, "[secret] !"+lines[1][56:]+" !"+lines[2][:8]+" !"+lines[3][:8]+" !"+lines[4][:8])
	}
	f.mask = strings.NewReplacer("value-0001-0002", "[secret]").Replace
	f.gives("grep", args{"pattern": "hit", "path": "wide"}, fmt.Sprintf("wide:1:hit%290s[secret]…", ""))
}

func TestAFileIsNotDestroyedByItsOwnMask(t *testing.T) {
	key, _ := madeUpKey("a")
	f := setUp(t, `printf '# [secret]\nPORT=1\nA_KEY=value-0001\n' >.env; printf %s '`+key+`' >key`)
	for _, name := range []string{".env", "key"} {
		shown, _ := f.call("read_file", args{"path": name})
		f.fails("write_file", args{"path": name, "content": shown + "\n"}, "would destroy")
	}
	f.fails("edit_file", args{"path": ".env", "old": "A_KEY=[secret]", "new": "B_KEY=[secret]"}, "leave it out")
	f.fails("edit_file", args{"path": ".env", "old": "PORT=1", "new": "A_KEY=[secret]"}, "would destroy")
	f.gives("edit_file", args{"path": ".env", "old": "PORT=1", "new": "PORT=2"}, "Edited .env at line 2.")
	expect.Equal(t, f.sh("cat .env key"), "# [secret]\nPORT=2\nA_KEY=value-0001\n"+key)
}
