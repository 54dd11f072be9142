package workspace

import (
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/expect"
)

func TestRevertingInstructionsToTheBase(t *testing.T) {
	t.Parallel()
	r := runOf(t, `mkdir -p docs sub .claude/skills other; echo base | tee docs/rules sub/CLAUDE.md .claude/skills/s GEMINI.md code; ln -s docs/rules AGENTS.md`)
	work := r.clone("a", "", bus.Workspace{})
	sh(t, work.Dir(), `mkdir -p other/skills new; rm -r .claude GEMINI.md; mkdir GEMINI.md; ln -s other .claude
		echo work | tee docs/rules sub/CLAUDE.md new/agents.md other/skills/s GEMINI.md/x code`)
	files, err := work.Finish(t.Context())
	expect.NoError(t, err)

	review := r.clone("a", "", bus.Workspace{Own: files.Commit, Discard: true})
	dir, err := review.Base(t.Context(), "AGENTS.md", ".claude/skills", "absent")
	expect.NoError(t, err)
	equal(t, "the base's files", sh(t, dir, names+"; cat AGENTS.md"), ".claude/skills/s AGENTS.md docs/rules\nbase")
	equal(t, "the clone's status", sh(t, review.Dir(), "git status --short"), "")

	differed, err := review.Revert(t.Context(), "AGENTS.md", "CLAUDE.md", "GEMINI.md", ".claude")
	expect.NoError(t, err)
	equal(t, "what differed", strings.Join(differed, " "), ".claude .claude/skills/s GEMINI.md GEMINI.md/x docs/rules new/agents.md sub/CLAUDE.md")
	equal(t, "the files", sh(t, review.Dir(), "grep -r --exclude-dir=.git . . | sort | xargs"),
		"./.claude/skills/s:base ./GEMINI.md:base ./code:work ./docs/rules:base ./other/skills/s:work ./sub/CLAUDE.md:base")
}
