// Package tempdir removes temporary folders, whatever programs have left in them.
package tempdir

import (
	"io/fs"
	"os"
)

// Remove removes a folder even if it holds read-only ones, as Go's module cache
// does. No symlink leads it outside. What it can't remove it leaves.
func Remove(dir string) {
	if os.RemoveAll(dir) == nil {
		return
	}
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(path, 0o700)
			}
			return nil
		})
		_ = root.Close()
	}
	_ = os.RemoveAll(dir)
}
