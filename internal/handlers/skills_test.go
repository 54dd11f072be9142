package handlers

import (
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/modeltest"
)

func TestRepositoryInstructions(t *testing.T) {
	for script, c := range map[string]struct{ shown, logged string }{
		"echo ONE >AGENTS.md; echo TWO >CLAUDE.md":                  {shown: "ONE !TWO"},
		"echo TWO >CLAUDE.md":                                       {shown: "TWO"},
		"echo TWO >rules; ln -s rules AGENTS.md":                    {shown: "TWO"},
		"mkfifo AGENTS.md; echo TWO >CLAUDE.md":                     {"TWO", "AGENTS.md is a pipe"},
		"echo ONE >../outside; ln -s ../outside AGENTS.md":          {"!ONE !repository", "AGENTS.md leads outside"},
		"echo ONE >private; ln -s private AGENTS.md":                {"!ONE", "private to the executor"},
		"{ yes ONE | head -c 70000; echo TWO; } >AGENTS.md":         {shown: "ONE !TWO 64"},
		"printf %65530s" + modeltest.Key + " | tr ' ' x >AGENTS.md": {shown: "xxx !not-a"},
	} {
		t.Run("", func(t *testing.T) {
			inFolder(t, script)
			got := converse(t, "tools: []", done)
			expect.Has(t, got.last().Text(), strings.Fields(c.shown)...)
			expect.Has(t, got.log, c.logged)
		})
	}
}

const makeSkill = `skill() { mkdir -p "$1"; printf -- "$2" >"$1/SKILL.md"; }; `

func TestSkillsLoadOnDemand(t *testing.T) {
	shared := t.TempDir()
	inFolder(t, makeSkill+`
		skill .agents/skills/a '\357\273\277---\r\nname: release\r\ndescription: >\r\n  WHEN\r\n  TO USE\r\nlicense: MIT\r\n---\r\nBODY\r\n---\r\nMORE'
		skill .agents/skills/deploy '---\ndescription: SHADOWED\n---\n'
		skill team/deploy '---\ndescription: OURS\n---\nDEPLOY'
		skill `+shared+`/far '---\ndescription: FAR\n---\nREMOTE'
		cd `+shared+`; mkdir far/notes; echo DETAIL >far/notes/more.md; echo OUTSIDE >beside; ln -s ../beside far/link`)
	c := converse(t, "tools: [skills], skills: [team, absent, "+shared+"]", calls(
		`skill {"name":"release"}`, `skill {"name":"deploy"}`, `skill {"name":"far"}`, `skill {"name":"far","file":"notes/more.md"}`,
		`skill {"name":"far","file":"../beside"}`, `skill {"name":"far","file":"link"}`, `skill {"name":"far","file":"none"}`, `skill {"name":"../a"}`,
	), done)
	c.results("BODY\n---\nMORE", "DEPLOY", "other files: notes/more.md]", "DETAIL",
		"leads out of the skill's folder", "leads out of the skill's folder", "has no file none", "the skills are deploy, far, release")
	expect.Has(t, c.requests[0].Text(), "- deploy: OURS\n- far: FAR\n- release: WHEN TO USE\n", "!BODY", "!SHADOWED")
	expect.Has(t, c.log, "an earlier skill is named deploy", "the skills in absent are left out")

	_, err := handlerFor(agentRole(t, "tools: [skills], skills: "+shared+"/absent"), nil)
	expect.Error(t, err, "name a folder")
}

func TestABrokenSkillCostsNoOther(t *testing.T) {
	inFolder(t, makeSkill+`
		skill ../outside '---\ndescription: OUTSIDE\n---\n'
		skill elsewhere '---\ndescription: OUTSIDE\n---\n'
		mkdir -p .agents/skills; cd .agents/skills
		skill good '---\ndescription: GOOD\n---\nBODY'
		skill bare 'Just text'
		skill unclosed '---\ndescription: x\n'
		skill syntax '---\nname: x\ndescription: [a\n---\n'
		skill list '---\nname: list\ndescription: [a]\n---\n'
		skill blank '---\nname: blank\n---\n'
		skill named '---\nname: "a\\nb"\ndescription: x\n---\n'
		skill binary '\0'
		skill huge '---\ndescription: x\n---\n%300000s'
		mkdir empty pipe linkedfile; mkfifo pipe/SKILL.md fifo
		ln -s ../../../outside linkedout; ln -s ../../../elsewhere/SKILL.md linkedfile/`)
	c := converse(t, "tools: [skills]", calls(`skill {"name":"good"}`, `skill {"name":"linkedout"}`, `skill {"name":"blank"}`), done)
	c.results("BODY", "the skills are good", "can't be used (SKILL.md has no description")
	expect.Has(t, c.last().Text(), "it.\n- good: GOOD\n</skills>", "!OUTSIDE")
	for folder, reason := range map[string]string{
		"bare": "SKILL.md must start with", "unclosed": "SKILL.md must start with", "syntax": "SKILL.md:", "list": "SKILL.md:3:14: description must be text",
		"blank": "SKILL.md has no description", "named": "the name", "binary": "SKILL.md is not text", "huge": "SKILL.md is larger than 256 KiB",
		"empty": "it has no SKILL.md", "pipe": "SKILL.md is a pipe", "fifo": "",
		"linkedout": "a link leads out", "linkedfile": "a link leads out",
	} {
		expect.Has(t, c.log, "/"+folder+`" is left out: `+reason)
	}
}

func TestSkillsWrittenForOtherToolsLoad(t *testing.T) {
	inFolder(t, makeSkill+`
		skill shared/original '---\ndescription: LINKED\n---\nTHROUGH'
		mkdir -p .agents/skills; cd .agents/skills; ln -s ../../shared/original linked
		skill colon '---\ndescription: Use when: it\047s\n  late: very\n\nname: colon\n---\n'
		skill hint '---\nargument-hint: [a] [b]\nmetadata:\n  name: x\ndescription: "HINTED"\n---\n'
		skill spaced '\n---\nname: Other Name\ndescription: SPACED\n---\nBY FOLDER'`)
	c := converse(t, "tools: [skills]", calls(`skill {"name":"linked"}`, `skill {"name":"spaced"}`), done)
	c.results("THROUGH", "BY FOLDER")
	expect.Has(t, c.requests[0].Text(), "- Other Name: SPACED\n- colon: Use when: it's late: very\n- hint: HINTED\n- linked: LINKED\n")
}

func TestTheFolderOfSkillsMustBeInTheWorkingDirectory(t *testing.T) {
	inFolder(t, makeSkill+`skill ../out/skills/a '---\ndescription: OUTSIDE\n---\n'; ln -s ../out .agents`)
	c := converse(t, "tools: [skills]", calls(`skill {"name":"a"}`), done)
	c.results("there are no skills here")
	expect.Has(t, c.log, ".agents/skills leads outside the working directory")
}
