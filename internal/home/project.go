package home

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
)

const projectFile = "project.json"

// project is a default data folder's record of the directory that it belongs to. The folder itself
// never moves, since a server may have it open, and nothing is written in the directory.
type project struct {
	Path string `json:"path"`
	// Since is when the directory was first seen at Path, and Former are its latest paths before that.
	Since  time.Time `json:"since"`
	Former []string  `json:"former,omitempty"`

	Directory identity `json:"directory"`
	Top       identity `json:"top,omitzero"`
	// Name and Data are the data folder's own. One that has been renamed belongs to whichever directory
	// its name is for. One that has been copied or restored has only Path to go by.
	Name string   `json:"name"`
	Data identity `json:"data"`

	folder Folder
}

// place is a directory that wants its default data folder. Processes that race need no lock:
// they come to the same folder, and write the same of it.
type place struct {
	directory
	path    string
	root    string // of all default data folders
	examine func(path string) directory
}

func defaultRoot() (string, error) {
	state := os.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		user, err := os.UserHomeDir()
		if err != nil {
			return "", fmt.Errorf("there is no default data folder (%w): name one with --data or ROSTRUM_DATA", err)
		}
		state = filepath.Join(user, ".local", "state")
	}
	return filepath.Join(state, "rostrum"), nil
}

func here() (place, error) {
	root, err := defaultRoot()
	if err != nil {
		return place{}, err
	}
	path, err := os.Getwd()
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	return place{examine(path), path, root, examine}, err
}

// project returns nil if the folder has no record of its own.
func (f Folder) project() *project {
	p := &project{folder: f}
	data, err := os.ReadFile(f.path(projectFile))
	if err != nil || json.Unmarshal(data, p) != nil || p.Name != filepath.Base(string(f)) {
		return nil
	}
	return p
}

// projects returns those of all default data folders, the latest to come to its path first, and the folders that have none.
func (pl place) projects() (all []*project, others []Folder) {
	entries, _ := os.ReadDir(pl.root) // there may be none yet
	for _, entry := range entries {
		f := Folder(filepath.Join(pl.root, entry.Name()))
		if p := f.project(); p != nil {
			all = append(all, p)
		} else {
			others = append(others, f)
		}
	}
	slices.SortStableFunc(all, func(a, b *project) int { return b.Since.Compare(a.Since) })
	return all, others
}

// named returns the nth folder that is named after the path, from 1.
func (pl place) named(n int) Folder {
	sum := sha256.Sum256([]byte(pl.path))
	name := fmt.Sprintf("%.40s-%x", filepath.Base(pl.path), sum[:6])
	if n > 1 {
		name += fmt.Sprint("-", n)
	}
	return Folder(filepath.Join(pl.root, name))
}

// locate returns the directory's folder, and brings its record up to date. It makes no folder.
func (pl place) locate() Folder {
	p := pl.named(1).project()
	if p == nil || p.Path != pl.path || !pl.is(p.Directory) {
		p = pl.find()
	}
	// Seen as a mount, the directory has not moved, and another may be mounted at this path next.
	if top := pl.top(pl.path, pl.examine); p.Path == pl.path || p.Path == "" || top != (identity{}) && !pl.alsoAt(p.Path) {
		pl.record(p, top)
	}
	return p.folder
}

// find returns the project that the directory is, or else a folder that has no project, and may not exist.
func (pl place) find() *project {
	all, others := pl.projects()
	var moved, atPath *project
	taken := map[Folder]bool{}
	for _, p := range all {
		taken[p.folder] = true
		switch same := pl.is(p.Directory); {
		case same && p.Path == pl.path:
			return p
		case same && moved == nil && !pl.snapshotOf(p.Path):
			moved = p
		case p.Path == pl.path && atPath == nil:
			atPath = p
		}
	}
	named := slices.IndexFunc(others, func(f Folder) bool {
		number, found := strings.CutPrefix(string(f), string(pl.named(1)))
		return found && strings.Trim(number, "-0123456789") == ""
	})
	switch {
	case moved != nil && (named < 0 || !pl.alsoAt(moved.Path)): // each of two mounts may have had a folder before there were records
		return moved
	case named >= 0:
		return &project{folder: others[named]}
	case atPath != nil && !pl.replaces(atPath):
		return atPath
	}
	n := 1
	for taken[pl.named(n)] {
		n++
	}
	return &project{folder: pl.named(n)}
}

// alsoAt reports whether another path leads to the directory too.
func (pl place) alsoAt(path string) bool {
	there := pl.examine(path)
	return pl.is(there.identity) && there.device == pl.device
}

// snapshotOf reports whether the directory is a copy of the one at path that was made with its whole file system.
func (pl place) snapshotOf(path string) bool {
	there := pl.examine(path)
	return pl.is(there.identity) && there.device != pl.device
}

// replaces reports whether the directory is known to be another than the one that p saw at the same path. In
// doubt it is not, so that runs stay in sight in a new container, on a new disk and after a restore of the machine.
func (pl place) replaces(p *project) bool {
	return pl.differsFrom(p.Directory) && p.Top != identity{} &&
		p.Top.mayBe(pl.top(pl.path, pl.examine)) && p.Data.mayBe(pl.examine(string(p.folder)).identity)
}

// record writes what has changed. If the folder is not there yet, or can't be written, the next command comes to it in the same way.
func (pl place) record(old *project, top identity) {
	const remembered = 8
	p := *old
	p.Directory, p.Top = pl.identity, top
	p.Name, p.Data = filepath.Base(string(p.folder)), pl.examine(string(p.folder)).identity
	if p.Path != pl.path {
		if p.Path != "" {
			p.Former = append([]string{p.Path}, p.Former[:min(len(p.Former), remembered-1)]...)
		}
		p.Path, p.Since = pl.path, time.Now()
	}
	if !reflect.DeepEqual(&p, old) {
		_ = p.folder.write(projectFile, jsonv.Must(p))
	}
}

// recordProject gives a default data folder that has just been made its record, before it has any run.
func (f Folder) recordProject() {
	if root, err := defaultRoot(); err != nil || filepath.Dir(string(f)) != root || f.project() != nil {
		return
	}
	if pl, err := here(); err == nil {
		pl.locate()
	}
}

// Moved returns where a file is now, if it has moved with the folder's directory. Otherwise it returns path.
func (f Folder) Moved(path string) string {
	p := f.project()
	if p == nil {
		return path
	}
	for _, former := range p.Former {
		if rest, inside := strings.CutPrefix(path, former+"/"); inside {
			if _, err := os.Stat(filepath.Join(p.Path, rest)); err == nil {
				return filepath.Join(p.Path, rest)
			}
		}
	}
	return path
}

// Stray is a default data folder whose directory is no longer where it was last seen.
type Stray struct {
	Folder Folder
	Path   string
}

// Strays returns the folders that may have had the current directory's runs before it was made again, or
// moved to another file system. It returns none unless f is the directory's own folder.
func (f Folder) Strays() []Stray {
	pl, err := here()
	if err != nil || pl.locate() != f {
		return nil
	}
	return pl.strays(f)
}

func (pl place) strays(own Folder) []Stray {
	var sameName, otherDisk []Stray
	top := pl.top(pl.path, pl.examine)
	all, _ := pl.projects()
	for _, p := range all {
		switch stray := (Stray{p.folder, p.Path}); {
		case p.folder == own || pl.examine(p.Path).mayBe(p.Directory):
		case filepath.Base(p.Path) == filepath.Base(pl.path):
			sameName = append(sameName, stray)
		case !p.Top.mayBe(top):
			otherDisk = append(otherDisk, stray)
		}
	}
	return append(sameName, otherDisk...)
}
