package layout

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
)

// goFiles lists the repository's Go files, but for those that the go command ignores.
func goFiles(t *testing.T) (files []string) {
	err := filepath.WalkDir(moduleRoot, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil, path == moduleRoot:
		case entry.IsDir() && (entry.Name() == "testdata" || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case filepath.Ext(path) == ".go":
			files = append(files, path)
		}
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d Go files: %v", len(files), err)
	}
	return files
}
