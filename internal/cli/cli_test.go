package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/runs"
)

func TestExitStatusOfAnError(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tc := range []struct {
		err                 error
		want, wantInterrupt int
	}{
		{Exit{Status: ExitPaused}, 4, 4},
		{Refuse("no"), 2, 2},
		{home.ErrOwned, 2, 2},
		{&runs.Problem{Status: 409}, 2, 2},
		{&runs.Problem{Status: 503}, 3, 130},
		{errors.New("disk full"), 3, 130},
	} {
		err := fmt.Errorf("wrapped: %w", tc.err)
		if got, gotInterrupt := statusOf(t.Context(), err), statusOf(interrupted, err); got != tc.want || gotInterrupt != tc.wantInterrupt {
			t.Errorf("%#v: %d, and %d if interrupted; want %d and %d", tc.err, got, gotInterrupt, tc.want, tc.wantInterrupt)
		}
	}
}

func TestPrintable(t *testing.T) {
	for text, want := range map[string]string{
		"plain é\n\tindented":        "plain é\n\tindented",
		"\x1b[1;31mred\x1b[0m":       "red",
		"a\x1b]0;title\ab":           "ab",
		"a\x1b]8;;link\x1b\\b":       "ab",
		"over\rwritten\b\x00\x7f":    "overwritten",
		"\u009b2J \u202edesrever":    "2J desrever",
		"\x1b\x1b[0m[2J is not made": "[2J is not made",
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLine(t *testing.T) {
	for text, want := range map[string]string{"": "", "a\n\t b": "a b", "ééééé": "ééééé", "éééééé": "éééé…", "\x1b[2Ja": "a"} {
		if got := Line(text, 5); got != want {
			t.Errorf("Line(%q, 5) = %q, want %q", text, got, want)
		}
	}
}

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
