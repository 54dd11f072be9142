package compat

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/expect"
)

// files holds contents by slash-separated path.
type files map[string][]byte

func readFolder(dir string) files {
	found, root := files{}, os.DirFS(dir)
	check(fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			found[name], err = fs.ReadFile(root, name)
		}
		return err
	}))
	return found
}

func (f files) writeFolder(dir string) {
	for name, data := range f {
		path := filepath.Join(dir, name)
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, data, 0o600))
	}
}

func unzip(archive []byte) files {
	found, from := files{}, tar.NewReader(expect.Must(gzip.NewReader(bytes.NewReader(archive))))
	for {
		h, err := from.Next()
		if errors.Is(err, io.EOF) {
			return found
		}
		check(err)
		found[h.Name] = expect.Must(io.ReadAll(from))
	}
}

// zip keeps no owners or times.
func (f files) zip() []byte {
	var archive bytes.Buffer
	zipped := expect.Must(gzip.NewWriterLevel(&archive, gzip.BestCompression))
	to := tar.NewWriter(zipped)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		check(to.WriteHeader(&tar.Header{Name: name, Size: int64(len(f[name])), Mode: 0o600}))
		expect.Must(to.Write(f[name]))
	}
	check(errors.Join(to.Close(), zipped.Close()))
	return archive.Bytes()
}

func TestMain(m *testing.M) { rig.Main(m) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}
