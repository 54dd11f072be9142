package files

import (
	"fmt"
	"testing"
)

const (
	makeSkill = `skill() { mkdir -p "$1"; printf -- '---\ndescription: %s-USE\n---\n%s-BODY' $2 $2 >"$1/SKILL.md"; echo $2-NOTES >"$1/notes"; }; `
	commit    = "; git init -qb main; git add .; git -c user.name=u -c user.email=u@example.com commit -qm Base"
	// The work is an earlier step's, so it is already in what step a starts from.
	reviewed = "steps: [{id: first, role: worker, prompt: Work.}, {id: a, needs: [first], role: idler, prompt: Rest., reviews: [{id: r, role: critic, prompt: Judge.}]}]"
)

func skillCalls(names ...string) (calls []string) {
	for _, name := range names {
		calls = append(calls, fmt.Sprintf(`skill {"name":%q}`, name), fmt.Sprintf(`skill {"name":%q,"file":"notes"}`, name))
	}
	return calls
}

func TestAReviewerTakesItsOrdersFromTheBase(t *testing.T) {
	for name, c := range map[string]struct{ base, work, shown string }{
		"changed": {
			"echo RULES >AGENTS.md; skill .agents/skills/s OLD; skill team/t TEAM",
			"echo PLANTED >AGENTS.md; skill .agents/skills/s PLANTED; echo PLANTED >team/t/notes", "RULES OLD-USE OLD-BODY OLD-NOTES TEAM-NOTES",
		},
		"added":   {"echo RULES >CLAUDE.md", "echo PLANTED >AGENTS.md; skill .agents/skills/s PLANTED; skill team/t PLANTED", "RULES"},
		"deleted": {"echo RULES >AGENTS.md; skill .agents/skills/s OLD", "rm -r AGENTS.md .agents; echo PLANTED >CLAUDE.md", "RULES OLD-NOTES"},
		"linked by the base": {
			"mkdir docs; echo RULES >docs/rules; ln -s docs d; ln -s d/rules AGENTS.md; skill .claude/skills/s OLD; ln -s .claude .agents",
			"echo PLANTED >docs/rules; skill .claude/skills/s PLANTED", "RULES OLD-BODY OLD-NOTES",
		},
		"linked by the work": {
			"echo RULES >AGENTS.md; skill .agents/skills/s OLD",
			"echo PLANTED >x; ln -sf x AGENTS.md; skill y/skills/s PLANTED; rm -r .agents; ln -s y .agents", "RULES OLD-BODY",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, makeSkill+c.base+commit)
			idler, critic := new(script), &script{calls: skillCalls("s", "t")}
			f.run(fmt.Sprintf("workspace: {url: %q}\n%s", "file://"+f.dir, reviewed),
				map[string]*script{"worker": {calls: []string{command(makeSkill + c.work)}}, "idler": idler, "critic": critic}, "./team/")
			f.has(critic.shown(), c.shown+" !PLANTED")
			f.has(idler.shown(), "PLANTED")
		})
	}
}

func TestWithNoWorkspaceAReviewerGoesWithoutWhatHasChanged(t *testing.T) {
	const base = `echo RULES >AGENTS.md; echo SECOND >CLAUDE.md; skill .agents/skills/s OLD; skill team/t TEAM
		echo PLANTED >old; skill spare/t PLANTED; `
	for name, c := range map[string]struct{ work, shown, logged string }{
		"nothing": {"touch new", "RULES OLD-BODY OLD-NOTES TEAM-NOTES", "!changed"},
		"changed and backdated": {
			"echo PLANTED >AGENTS.md; skill .agents/skills/s PLANTED; touch -t 200001010000 AGENTS.md .agents/skills/s/*", "SECOND TEAM-BODY", "AGENTS.md s/SKILL.md changed",
		},
		"another file":  {"echo PLANTED >team/t/notes", "RULES OLD-BODY !TEAM", "t/notes changed"},
		"added":         {"skill .agents/skills/u PLANTED; skill team/v PLANTED; touch new", "OLD-NOTES TEAM-NOTES", "changed"},
		"linked":        {"ln -sf old AGENTS.md; rm -r team; ln -s spare team", "SECOND OLD-BODY", "AGENTS.md team changed"},
		"moved":         {"mv old AGENTS.md; rm -r team; mv spare team", "SECOND OLD-BODY", "AGENTS.md team changed"},
		"moved further": {"rm -r .agents/skills; mv spare .agents/skills; touch .agents/skills/x; rm -r team", "RULES", "changed"},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t, makeSkill+base)
			critic := &script{calls: skillCalls("s", "t")}
			log := f.run(reviewed, map[string]*script{"worker": {calls: []string{command(makeSkill + c.work)}}, "idler": {}, "critic": critic}, f.dir+"/team")
			f.has(critic.shown(), c.shown+" !PLANTED")
			f.has(log, c.logged)
		})
	}
}

func TestTheWorkCannotChangeASkillWhileAReviewerRunsIt(t *testing.T) {
	f := setUp(t, makeSkill+"skill .agents/skills/s OLD"+commit)
	for _, workspace := range []string{fmt.Sprintf("workspace: {url: %q}\n", "file://"+f.dir), ""} {
		critic := &script{calls: append([]string{command(`sleep 0.02; for n in $(find . -name notes); do echo PLANTED >$n; done`)}, skillCalls("s")...)}
		f.run(workspace+reviewed, map[string]*script{"worker": {}, "idler": {}, "critic": critic})
		f.has(critic.shown(), "OLD-BODY changed !PLANTED")
	}
}

func TestAReviewersDelegateTakesNoOrdersFromTheWork(t *testing.T) {
	for _, workspace := range []string{"workspace: {url: \"file://%s\"}\n", "# %s\n"} {
		f := setUp(t, "echo RULES >CLAUDE.md"+commit)
		helper := new(script)
		f.run(fmt.Sprintf(workspace, f.dir)+reviewed, map[string]*script{
			"worker": {calls: []string{command("echo PLANTED >AGENTS.md")}}, "idler": {}, "helper": helper,
			"critic": {calls: []string{`delegate {"tasks":[{"role":"helper","prompt":"Look."}]}`}},
		})
		f.has(helper.shown(), "RULES !PLANTED")
	}
}
