package compat

import (
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

var rewrite = flag.Bool("rewrite", false, "add what is new to the records; nothing is dropped from them")

// holdTo compares what the product has now with the record of that name.
func holdTo(t *testing.T, name string, now []string) {
	t.Helper()
	if len(now) == 0 {
		t.Fatal("nothing was found to compare with the record")
	}
	if err := compare(filepath.Join("testdata", "records", name), now, *rewrite); err != nil {
		t.Error(err)
	}
}

func compare(file string, now []string, add bool) error {
	data, err := os.ReadFile(file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	promised := splitLines(string(data))
	var broken, unrecorded error
	if gone := without(promised, now); len(gone) > 0 {
		broken = fmt.Errorf("removing or changing these breaks the promise that programs written against a release keep working (%s):\n\t%s",
			file, strings.Join(gone, "\n\t"))
	}
	switch added := without(now, promised); {
	case len(added) == 0:
	case add:
		all := slices.Sorted(slices.Values(append(promised, added...)))
		unrecorded = errors.Join(os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(strings.Join(all, "\n")+"\n"), 0o644))
	default:
		unrecorded = fmt.Errorf("these are new; if they are to stay for good, run `go test ./internal/testing/compat -rewrite`:\n\t%s", strings.Join(added, "\n\t"))
	}
	return errors.Join(broken, unrecorded)
}

func splitLines(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == '\n' || r == '\r' })
}

// without returns the lines that others lacks, sorted, each once.
func without(lines, others []string) []string {
	others = slices.Sorted(slices.Values(others))
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool {
		_, found := slices.BinarySearch(others, line)
		return found
	})
}

func TestRewritingOnlyAdds(t *testing.T) {
	file := filepath.Join(t.TempDir(), "record")
	for _, step := range []struct {
		now         string
		add         bool
		says, holds string
	}{
		{"b a", true, "", "a b"},
		{"a b", false, "", "a b"},
		{"a b c", false, "-rewrite", "a b"},
		{"a", false, "breaks the promise", "a b"},
		{"a c", true, "breaks the promise", "a b c"},
	} {
		err := compare(file, strings.Fields(step.now), step.add)
		holds := strings.Join(splitLines(string(expect.Must(os.ReadFile(file)))), " ")
		if (err == nil) != (step.says == "") || !strings.Contains(fmt.Sprint(err), step.says) || holds != step.holds {
			t.Errorf("%+v: it holds %q, with the error %v", step, holds, err)
		}
	}
}
