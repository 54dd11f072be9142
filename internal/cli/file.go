package cli

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/textenc"
)

var stdinTaken atomic.Bool

// ReadFile reads a user's file, or standard input for "-". It stops one byte past
// limit, so that the caller can tell a file that is too large, and say so.
func ReadFile(path string, limit int64) (data []byte, err error) {
	err = WithFile(path, func(file io.Reader) (err error) {
		data, err = io.ReadAll(io.LimitReader(file, limit+1))
		return err
	})
	return data, err
}

// WithFile is ReadFile for a caller that reads as it goes.
func WithFile(path string, read func(io.Reader) error) error {
	if path == "-" && stdinTaken.Swap(true) {
		return Refuse("standard input can be read only once; give - for one file, and name the others")
	}
	file, err := os.Stdin, error(nil)
	if path != "-" {
		file, err = os.Open(path)
	}
	if err == nil {
		if file != os.Stdin {
			defer file.Close()
		}
		err = read(file)
	}
	if cause, ok := errors.AsType[*fs.PathError](err); ok && (cause.Path == path || cause.Path == os.Stdin.Name()) {
		return Refuse("can't read %s: %w%s", path, cause.Err, advisePath(path))
	}
	return err
}

// FileName is what messages call a file that ReadFile has read.
func FileName(path string) string {
	if path == "-" {
		return "<stdin>"
	}
	return path
}

// ReadValue reads an input or an answer from a file, in any common encoding.
func ReadValue(path string) (string, error) {
	data, err := ReadFile(path, jsonv.MaxBytes)
	if err != nil {
		return "", err
	}
	if len(data) > jsonv.MaxBytes {
		return "", Refuse("%s: %w", path, jsonv.ErrTooLarge)
	}
	data, err = textenc.Decode(data)
	if err != nil {
		return "", Refuse("%s: %w", path, err)
	}
	return string(data), nil
}

// advisePath looks for what was meant by the name of a file that isn't there.
func advisePath(path string) string {
	if _, err := os.Lstat(path); !errors.Is(err, os.ErrNotExist) {
		return ""
	}
	if document.HasCurly(path) {
		return "; " + document.CurlyAdvice
	}
	folder, name := filepath.Split(path)
	entries, _ := os.ReadDir(cmp.Or(folder, ".")) // with no folder there is no advice
	var names []string
	for _, entry := range entries {
		// An editor may have added an extension, which a file manager then hides.
		if name != "" && strings.HasPrefix(entry.Name(), name+".") {
			return "; did you mean " + document.Quote(entry.Name()) + "?"
		}
		names = append(names, entry.Name())
	}
	return document.Suggest(name, names)
}
