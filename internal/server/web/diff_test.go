//go:build browser

package web_test

import (
	"strings"
	"testing"
)

func TestAStepsDiff(t *testing.T) {
	t.Parallel()
	r, _, b := signedIn(t)
	r.Write("notes.txt", "old\n")
	plan := r.Write("plan.yaml", `{workspace: {path: .}, steps: [{id: edit, run: echo new >notes.txt}]}`)
	b.visit("/runs/" + strings.TrimSpace(r.Do(0, "submit", plan).Stdout()) + "?step=edit&tab=diff")
	b.sees(".diff .removed", "-old")
	b.sees(".diff .added", "+new")
}
