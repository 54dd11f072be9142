package roles

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
)

// Each file is the value of one role, named after it.
//
//go:embed readymade/*.yaml
var readyMade embed.FS

// ReadyMadeNames lists the roles that a roles file can extend, in order.
func ReadyMadeNames() []string {
	names, _ := fs.Glob(readyMade, "readymade/*.yaml") // the pattern is well formed
	for i := range names {
		names[i] = strings.TrimSuffix(path.Base(names[i]), ".yaml")
	}
	return names
}

// readyMadeDefinition returns a role as it would stand under its name in a roles file.
func readyMadeDefinition(name string) (yaml []byte, ok bool) {
	yaml, err := readyMade.ReadFile("readymade/" + name + ".yaml")
	return yaml, err == nil
}

// ReadyMadeFile returns a roles file that defines the named roles in full.
func ReadyMadeFile(names []string) (string, error) {
	var file strings.Builder
	file.WriteString("roles:\n")
	for i, name := range names {
		yaml, ok := readyMadeDefinition(name)
		if !ok {
			return "", fmt.Errorf("there is no ready-made role %q: use one of %s", name, strings.Join(ReadyMadeNames(), ", "))
		}
		if slices.Contains(names[:i], name) {
			continue
		}
		fmt.Fprintf(&file, "  %s:\n", name)
		for line := range strings.Lines(string(yaml)) {
			file.WriteString("    " + line)
		}
	}
	return file.String(), nil
}

// ReadyMadeHint ends a message about an undefined role, if a ready-made one has its name.
func ReadyMadeHint(name string) string {
	if _, ok := readyMadeDefinition(name); !ok {
		return ""
	}
	return fmt.Sprintf(", as in roles: {%s: {agent: {extends: %[1]s}}}", name)
}
