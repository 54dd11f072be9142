package redact

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// The bounds of one search of the working directory, which takes the shallowest folders first.
const (
	maxEntries = 50_000
	// Any file may hold a key, but past either of these only those named like it are read.
	maxOpened, maxBytes = 5_000, 32 << 20
	// searchedBytes is as much as is read of a file.
	searchedBytes = 256 << 10
	// Unless a tool may have written, the next search waits this many times as long as the last one took.
	waitFactor = 10
)

var keyFileName = regexp.MustCompile(`(?i)\.(pem|key|p8|ppk|asc)$|^id_|[._-](key|rsa|ed25519)$`)

// Nearby has the secrets that are in a working directory. They are masked only in
// what a model is shown, so that it can still write such values of its own. None is
// forgotten, as a copy may outlast its file. It is safe for concurrent use.
type Nearby struct {
	mu    sync.Mutex
	found Found
	seen  map[string]fileState
	// filesWithSecrets has the text of each file in which something was found, by its path.
	filesWithSecrets map[string]string
	due              time.Time
}

type fileState struct {
	size     int64
	modified time.Time
}

// Add adds secrets that are known by other means.
func (n *Nearby) Add(values ...string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.found.Add(values...)
}

// Hide masks what was added, the secrets of dir's .env files, and private keys.
func (n *Nearby) Hide(dir, text string) string {
	if text == "" {
		return ""
	}
	n.Look(dir, false)
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.found.Hide(text)
}

// HideAssignments is Found.HideAssignments, under the lock.
func (n *Nearby) HideAssignments(arguments, result string) string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.found.HideAssignments(arguments, result)
}

// Look searches the files that are new or changed: at once if now is set, or else only if a search is due.
func (n *Nearby) Look(dir string, now bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	began := time.Now()
	if !now && began.Before(n.due) {
		return
	}
	if n.seen == nil {
		n.seen, n.filesWithSecrets = map[string]fileState{}, map[string]string{}
	}
	var entries, opened, size int64
	for folders := []string{dir}; len(folders) > 0 && entries < maxEntries; folders = folders[1:] {
		// One crowded folder must leave room for those beside it.
		for _, entry := range someEntries(folders[0], maxEntries/2) {
			entries++
			switch name := entry.Name(); {
			case name == ".git", name == "node_modules":
			case entry.IsDir():
				folders = append(folders, filepath.Join(folders[0], name))
			case opened < maxOpened && size < maxBytes, isEnvFile(name), keyFileName.MatchString(name):
				opened++
				size += n.search(filepath.Join(folders[0], name))
			}
		}
	}
	n.due = time.Now().Add(waitFactor * time.Since(began))
}

func someEntries(dir string, most int) []fs.DirEntry {
	f, err := os.OpenFile(dir, os.O_RDONLY|syscall.O_DIRECTORY, 0)
	if err != nil {
		return nil
	}
	defer func() { _ = f.Close() }()
	entries, _ := f.ReadDir(most)
	return entries
}

// search returns the size of a file that it reads, or has read. It follows a link,
// as a command would. What can't be read here, no tool can show.
func (n *Nearby) search(path string) int64 {
	info, err := os.Stat(path)
	isEnv := isEnvFile(path)
	if err != nil || !info.Mode().IsRegular() || !isEnv && info.Size() > searchedBytes {
		return 0
	}
	// A .env file is always read, since a new value can leave both size and time as they were.
	state := fileState{min(info.Size(), searchedBytes), info.ModTime()}
	if !isEnv && n.seen[path] == state {
		return state.size
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return 0
	}
	defer func() { _ = f.Close() }()
	data := make([]byte, state.size)
	size, _ := io.ReadFull(f, data)
	n.seen[path] = state
	delete(n.filesWithSecrets, path)
	if text := string(data[:size]); n.found.Search(path, text) {
		n.filesWithSecrets[path] = text
	}
	return state.size
}

// CheckWriteBack refuses arguments that have both a file's name and one of its lines
// as that was masked, such as a command that would write back what the model has read.
func (n *Nearby) CheckWriteBack(arguments string) error {
	if !strings.Contains(arguments, Placeholder) {
		return nil
	}
	var texts strings.Builder
	eachString([]byte(arguments), func(text string, _, _ int) { texts.WriteString(text + " ") })
	arguments = texts.String()
	words := strings.FieldsFunc(arguments, func(r rune) bool { return strings.ContainsRune(" \t\n\"'/<>=:;|&()[]", r) })
	n.mu.Lock()
	defer n.mu.Unlock()
	for path, text := range n.filesWithSecrets {
		name := filepath.Base(path)
		if !slices.Contains(words, name) {
			continue
		}
		for line := range strings.Lines(n.found.Hide(text)) {
			line = strings.TrimSpace(line)
			if strings.Contains(line, Placeholder) && strings.Contains(arguments, line) && !strings.Contains(text, line) {
				return WriteBackError(name)
			}
		}
	}
	return nil
}

// WriteBackError tells a model why it may not write the mask into a file.
func WriteBackError(name string) error {
	return fmt.Errorf("%s stands for a value in %s that you can't see, and writing it there would destroy that value: "+
		"leave it out, and edit only the other lines", Placeholder, name)
}
