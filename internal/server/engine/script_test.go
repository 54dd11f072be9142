package engine_test

import (
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

var rewrite = flag.Bool("rewrite", false, "update the transcripts in testdata")

// TestScripts runs the files in testdata. A line that starts with ">" is a
// command, those with "|" are the plan of the submit before them, and indented
// lines are what the command led to: -rewrite replaces only those. Each
// "== title" starts a case with a new engine. For the commands, see (*script).do.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal("found no scripts", err)
	}
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txt"), func(t *testing.T) {
			data, err := os.ReadFile(file)
			expect.NoError(t, err)
			want := strings.Split(string(data), "\n")
			got := play(t, want)
			if *rewrite {
				expect.NoError(t, os.WriteFile(file, []byte(strings.Join(got, "\n")), 0o644))
				return
			}
			for i := range max(len(got), len(want)) {
				if g, w := lineAt(got, i), lineAt(want, i); g != w {
					t.Fatalf("%s:%d: if the change is meant, run with -rewrite\n got: %s\nwant: %s", file, i+1, g, w)
				}
			}
		})
	}
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return "(the end)"
}

func play(t *testing.T, lines []string) (transcript []string) {
	s := newScript(t)
	for i := 0; i < len(lines); i++ {
		line := lines[i]
		if strings.HasPrefix(line, " ") {
			continue
		}
		transcript = append(transcript, line)
		if strings.HasPrefix(line, "==") {
			s = newScript(t)
		}
		if !strings.HasPrefix(line, ">") {
			continue
		}
		var source string
		for ; strings.HasPrefix(lineAt(lines, i+1), "| "); i++ {
			transcript, source = append(transcript, lines[i+1]), source+lines[i+1][2:]+"\n"
		}
		for _, result := range s.run(parseCommand(line[1:], source)) {
			transcript = append(transcript, "    "+result)
		}
	}
	return transcript
}

// command is "verb [subject [text]]", with options such as by=x2 before the text.
type command struct {
	verb, subject, text, source string
	options                     map[string]string
}

func parseCommand(line, source string) command {
	fields := append(strings.Fields(line), "")
	c := command{verb: fields[0], subject: fields[1], source: source, options: map[string]string{}}
	for fields = fields[2:]; len(fields) > 0 && strings.Contains(fields[0], "="); fields = fields[1:] {
		name, value, _ := strings.Cut(fields[0], "=")
		c.options[name] = value
	}
	c.text = strings.TrimSpace(strings.Join(fields, " "))
	return c
}
