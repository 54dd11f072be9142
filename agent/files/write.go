package files

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"
	"sync"
	"syscall"

	"example.com/rostrum/internal/base/redact"
)

const editBytes = 16 << 20

// writing keeps agents that share a directory from undoing each other's edits.
var writing sync.Mutex

type writeArgs struct{ Path, Content string }

func (t *tree) write(_ context.Context, args writeArgs) (string, error) {
	writing.Lock()
	defer writing.Unlock()
	name, err := t.resolve(args.Path, true)
	if err != nil {
		return "", err
	}
	if strings.HasSuffix(args.Path, "/") {
		return "", fmt.Errorf("%s names a folder: name a file, and its folders are created", args.Path)
	}
	content := args.Content
	old, err := t.root.Lstat(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		err = t.root.MkdirAll(path.Dir(name), 0o777)
	case err == nil:
		if content, err = t.overwrite(name, content); err != nil {
			return "", err
		}
	}
	if err == nil {
		err = t.replace(name, content, old)
	}
	if err != nil {
		return "", explain(name, err)
	}
	if content != args.Content {
		return fmt.Sprintf("Wrote %d bytes to %s, with the line ends and any byte order mark that it had.", len(content), name), nil
	}
	return fmt.Sprintf("Wrote %d bytes to %s.", len(content), name), nil
}

// overwrite returns what a file that exists is to hold. A model that writes back
// the mask or the note that it was shown would destroy what that stands for.
func (t *tree) overwrite(name, content string) (string, error) {
	text, _, err := t.load(name)
	if err != nil {
		return "", err
	}
	if strings.Contains(content, redact.Placeholder) && (!strings.Contains(text, redact.Placeholder) || t.holdsSecret(name, text)) {
		return "", redact.WriteBackError(name)
	}
	for _, note := range cutNote.FindAllString(content, -1) {
		if !strings.Contains(text, note) {
			return "", fmt.Errorf("%q in what you read stands for text that was left out, and writing it would destroy that text: change %s with edit_file", note+"…", name)
		}
	}
	return rewrite(name, text, content)
}

// load returns all of a file that is to be changed.
func (t *tree) load(name string) (string, fs.FileInfo, error) {
	f, info, err := t.openFile(name)
	if err != nil {
		return "", nil, err
	}
	defer func() { _ = f.Close() }()
	raw, err := io.ReadAll(io.LimitReader(f, editBytes+1))
	text := string(raw)
	switch {
	case err != nil:
		return "", nil, explain(name, err)
	case len(text) > editBytes:
		return "", nil, fmt.Errorf("%s is larger than %d MiB, which is too large to change", name, editBytes>>20)
	case strings.ContainsRune(text[:min(len(text), sniffBytes)], 0), strings.HasPrefix(text, "\xff\xfe"), strings.HasPrefix(text, "\xfe\xff"):
		return "", nil, fmt.Errorf("%s is a binary file, or UTF-16, which writing UTF-8 text there would destroy", name)
	}
	return text, info, nil
}

type editArgs struct{ Path, Old, New string }

func (t *tree) edit(_ context.Context, args editArgs) (string, error) {
	switch args.Old {
	case "":
		return "", errors.New("old is empty: give the text to replace, or use write_file for a whole file")
	case args.New:
		return "", errors.New("old and new are the same, so nothing would change")
	}
	writing.Lock()
	defer writing.Unlock()
	name, err := t.resolve(args.Path, true)
	if err != nil {
		return "", err
	}
	text, info, err := t.load(name)
	if err != nil {
		return "", err
	}
	edited, line, err := substitute(name, text, args.Old, args.New)
	if err != nil {
		return "", err
	}
	if strings.Count(args.New, redact.Placeholder) > strings.Count(args.Old, redact.Placeholder) && t.holdsSecret(name, text) {
		return "", redact.WriteBackError(name)
	}
	if err := t.replace(name, edited, info); err != nil {
		return "", explain(name, err)
	}
	return fmt.Sprintf("Edited %s at line %d.", name, line), nil
}

// replace gives name its content all at once, so that a crash leaves the old or
// the new. The permissions, and if possible the owner, are those of old, if any.
func (t *tree) replace(name, content string, old fs.FileInfo) error {
	temp, mode := path.Join(path.Dir(name), ".rostrum-"+rand.Text()), fs.FileMode(0o666)
	if old != nil {
		mode = 0o600
	}
	f, err := t.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
	if err != nil {
		return err
	}
	_, err = f.WriteString(content)
	if err == nil && old != nil {
		if owner, ok := old.Sys().(*syscall.Stat_t); ok {
			_ = f.Chown(int(owner.Uid), int(owner.Gid))
		}
		err = f.Chmod(old.Mode().Perm())
	}
	err = errors.Join(err, f.Sync(), f.Close())
	if err == nil {
		err = t.root.Rename(temp, name)
	}
	if err != nil {
		_ = t.root.Remove(temp)
	}
	return err
}
