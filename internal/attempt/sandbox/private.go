package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"example.com/rostrum/internal/workspace"
)

// homes are $HOME and, where that differs, the folder that the system has for the user, which ssh goes by.
func homes() (folders []string) {
	named := []string{os.Getenv("HOME")}
	if u, err := user.Current(); err == nil {
		named = append(named, u.HomeDir)
	}
	for _, home := range named {
		// Containers give / to a user who has none.
		if resolved := Resolve(home); filepath.IsAbs(home) && resolved != "/" {
			folders = append(folders, resolved)
		}
	}
	return slices.Compact(folders)
}

// privateFolders hold a user's credentials, logins and other work.
func privateFolders() []string {
	folders := homes()
	named := []string{"/run/secrets", "/var/run/secrets", fmt.Sprint("/run/user/", os.Getuid()), workspace.TempCache()}
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "XDG_CACHE_HOME", "XDG_RUNTIME_DIR"} {
		named = append(named, os.Getenv(name))
	}
	// These are often links to another disk.
	for _, home := range folders {
		for _, name := range []string{".ssh", ".aws", ".gnupg", ".kube", ".docker", ".config", ".cache", ".local", ".netrc", ".git-credentials"} {
			named = append(named, filepath.Join(home, name))
		}
	}
	for _, path := range named {
		if filepath.IsAbs(path) && exists(path) {
			path = Resolve(path)
			if path != "/" && !withinAny(path, folders) {
				folders = append(folders, path)
			}
		}
	}
	return folders
}

// managedToolchains are where version managers and installers keep toolchains in a home
// folder. Their programs on PATH are shims, which don't show where those are.
var managedToolchains = []string{
	".asdf", ".goenv", ".jenv", ".nodenv", ".nvm", ".pyenv", ".rbenv", ".rustup", ".rvm", ".sdkman", ".volta", ".tool-versions",
	".local/lib", ".local/pipx", ".local/share/fnm", ".local/share/mise", ".local/share/pipx", ".local/share/pnpm",
	".local/share/uv/python", ".local/share/uv/tools", ".config/mise/config.toml", ".cache/ms-playwright",
	".virtualenvs", ".local/share/virtualenvs", ".cache/pypoetry/virtualenvs",
}

// toolchains returns the paths that the programs on PATH, and those named, need in order to run.
func toolchains(programs, writable []string) (found []string) {
	users := homes()
	for _, home := range users {
		for _, name := range managedToolchains {
			found = append(found, filepath.Join(home, name))
		}
	}
	for _, name := range []string{"GOROOT", "JAVA_HOME", "RUSTUP_HOME", "VIRTUAL_ENV", "SSL_CERT_FILE", "SSL_CERT_DIR"} {
		found = append(found, os.Getenv(name))
	}
	found = append(found, goDownloads())
	trusted := func(path string) bool { return filepath.IsAbs(path) && exists(path) && !reachedThrough(path, writable) }
	programs = slices.DeleteFunc(slices.Clone(programs), func(path string) bool { return !trusted(path) })
	for _, bin := range filepath.SplitList(os.Getenv("PATH")) {
		// The system's own folders have many entries, and none leads into a user's folder.
		bin = filepath.Clean(bin)
		if !trusted(bin) || slices.Contains([]string{"/bin", "/sbin", "/usr/bin", "/usr/sbin"}, bin) {
			continue
		}
		found = append(found, installation(bin, users)...)
		entries, _ := os.ReadDir(bin)
		for _, entry := range entries {
			if entry.Type()&os.ModeSymlink != 0 {
				programs = append(programs, filepath.Join(bin, entry.Name()))
			}
		}
	}
	for _, program := range programs {
		target := Resolve(program)
		if info, err := os.Stat(target); err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0 {
			continue
		}
		found = append(found, target)
		if before, _, ok := strings.Cut(target, "/node_modules/"); ok {
			found = append(found, before+"/node_modules")
		} else if bin := filepath.Dir(target); filepath.Base(bin) == "bin" {
			found = append(found, installation(bin, users)...)
		}
	}
	slices.Sort(found)
	return slices.DeleteFunc(slices.Compact(found), func(path string) bool {
		return !trusted(path) || holdsAny(Resolve(path), users)
	})
}

// installation is a folder of programs, with what they load from beside it. The
// rest of its parent stays closed, for tools keep their logins there, as ~/.cargo does.
func installation(bin string, homes []string) []string {
	found, prefix := []string{bin}, filepath.Dir(bin)
	isHome := slices.Contains(homes, Resolve(prefix))
	marked := func(mark string) bool { return exists(prefix, mark) }
	switch {
	case filepath.Base(prefix) == "node_modules", slices.ContainsFunc([]string{"pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules"}, marked):
		return []string{prefix} // all of it is Node's, Python's, Go's or Java's
	case marked(".git") && !strings.HasPrefix(filepath.Base(prefix), ".") && !isHome:
		return found // another project's scripts
	}
	for _, name := range []string{"lib", "lib64", "libexec", "include", "share", "boot", "conf/logging"} {
		// Applications keep their data in ~/.local/share, keyrings included.
		if name != "share" || filepath.Base(prefix) != ".local" && !isHome {
			found = append(found, filepath.Join(prefix, name))
		}
	}
	return found
}

// loginFiles are the files in a toolchain's folder where its users keep tokens.
func loginFiles(tool string) (found []string) {
	for _, pattern := range []string{".env", ".env.*", ".npmrc", ".condarc", ".netrc", "pip.conf", "etc/npmrc", "versions/*/etc/npmrc", "versions/*/*/etc/npmrc", "installs/*/*/etc/npmrc"} {
		names, _ := fs.Glob(os.DirFS(tool), pattern)
		for _, name := range names {
			found = append(found, filepath.Join(tool, name))
		}
	}
	return found
}
