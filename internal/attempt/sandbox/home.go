package sandbox

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// fillHome fills an attempt's home folder. Programs get one of their own because
// many, git among them, stop at a file of settings that exists and can't be read.
// It has a link for each open path of the user's home, so that ~/NAME still finds it.
func (a *Attempt) fillHome(open []string) error {
	var linked []string
	users, _ := os.UserHomeDir()
	users = filepath.Clean(cmp.Or(users, "/"))
	var names []string
	for _, spelling := range slices.Compact([]string{users, Resolve(users)}) {
		for _, path := range open {
			names = append(names, namesBelow(spelling, path)...)
		}
	}
	slices.Sort(names) // so a folder comes before what it holds
	link := func(name, target string) error {
		path := filepath.Join(a.home, name)
		if withinAny(path, linked) || holdsAny(path, linked) {
			return nil
		}
		linked = append(linked, path)
		return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(target, path))
	}
	for _, name := range names {
		if err := link(name, filepath.Join(users, name)); err != nil {
			return err
		}
	}
	for _, name := range linkedCaches {
		// Mkdir follows no link that an earlier attempt may have left.
		cache := filepath.Join(a.caches, strings.ReplaceAll(name[1:], "/", "-"))
		_ = os.Mkdir(cache, 0o700)
		if err := link(name, cache); err != nil {
			return err
		}
	}
	if settings := filepath.Join(a.home, ".gitconfig"); !slices.Contains(linked, settings) {
		return os.WriteFile(settings, gitIdentity(), 0o600)
	}
	return nil
}

// namesBelow are what path opens of home, relative to that.
func namesBelow(home, path string) (names []string) {
	if home == "/" {
		return nil
	}
	if Within(home, path) {
		entries, _ := os.ReadDir(home)
		for _, entry := range entries {
			names = append(names, entry.Name())
		}
	} else if name, ok := strings.CutPrefix(path, home+"/"); ok {
		names = append(names, name)
	}
	return names
}

// gitIdentity is what git needs in order to commit. The user's other settings may hold tokens.
func gitIdentity() (settings []byte) {
	cmd := exec.Command("git", "config", "--includes", "--global", "--null", "--get-regexp", `^user\.(name|email)$`)
	cmd.Dir = "/"
	found, _ := cmd.Output() // with no git or no identity, there is none to pass on
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", " ")
	for entry := range strings.SplitSeq(string(found), "\x00") {
		if key, value, ok := strings.Cut(entry, "\n"); ok {
			settings = fmt.Appendf(settings, "[user]\n\t%s = \"%s\"\n", strings.TrimPrefix(key, "user."), quote.Replace(value))
		}
	}
	return settings
}
