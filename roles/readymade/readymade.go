// Package readymade holds the definitions of the roles that a roles file can extend.
package readymade

import (
	"embed"
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// Each file is the value of one role, named after it.
//
//go:embed *.yaml
var files embed.FS

// Names lists the roles, in order.
func Names() []string {
	names, _ := fs.Glob(files, "*.yaml") // the pattern is well formed
	for i := range names {
		names[i] = strings.TrimSuffix(names[i], ".yaml")
	}
	return names
}

// Definition returns a role as it would stand under its name in a roles file.
func Definition(name string) (yaml []byte, ok bool) {
	yaml, err := files.ReadFile(name + ".yaml")
	return yaml, err == nil
}

// File returns a roles file that defines the named roles in full.
func File(names []string) (string, error) {
	var file strings.Builder
	file.WriteString("roles:\n")
	for i, name := range names {
		yaml, ok := Definition(name)
		if !ok {
			return "", fmt.Errorf("there is no ready-made role %q: use one of %s", name, strings.Join(Names(), ", "))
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

// Hint ends a message about an undefined role, if a ready-made one has its name.
func Hint(name string) string {
	if _, ok := Definition(name); !ok {
		return ""
	}
	return fmt.Sprintf(", as in roles: {%s: {agent: {extends: %[1]s}}}", name)
}
