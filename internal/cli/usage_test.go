package cli

import (
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/testing/expect"
)

func TestUsageErrorsNameTheirFix(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.NoError(t, os.WriteFile("-plan.yaml", nil, 0o600))
	for line, want := range map[string]string{
		"p --Roles x":    `did you mean "--roles"?`,
		"p -roles=x":     `did you mean "--roles"?`,
		"p --drain 30":   `--drain takes a time with a unit (ms, s, m or h), such as 30s, not "30"`,
		"p --slots 1k":   "--slots takes a whole number",
		"p —slots 2":     "typographic dash",
		"p topic=tides":  "-i NAME=VALUE",
		"p -i topic = a": "no space around the =",
		"p --topic=a":    "-i NAME=VALUE",
		"my plan.yaml":   "straight quotes",
		"-plan.yaml":     "as ./-plan.yaml",
	} {
		cmd := NewCommand("run PLAN", "")
		cmd.Run, cmd.SilenceUsage = func(*cobra.Command, []string) {}, true
		cmd.Flags().String("roles", "", "")
		cmd.Flags().Int("slots", 1, "")
		cmd.Flags().Duration("drain", 0, "")
		cmd.Flags().StringArrayP("input", "i", nil, "")
		args := strings.Fields(line)
		cmd.SetArgs(args)
		cmd.SetErr(io.Discard)
		if err := explainUsage(cmd, args, cmd.Execute()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", line, err, want)
		}
	}
}

func TestAMissingFileNamesItsNeighbour(t *testing.T) {
	t.Chdir(t.TempDir())
	expect.NoError(t, os.WriteFile("plan.yaml", nil, 0o600))
	const meant = `did you mean "plan.yaml"?`
	for path, want := range map[string]string{"plan": meant, "./Plan.yml": meant, "“plan.yaml”": `(" or ')`, "roles.json": "no such file or directory"} {
		if _, err := ReadFile(path, 1); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", path, err, want)
		}
	}
}
