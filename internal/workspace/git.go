// Package workspace keeps a run's files as git commits: it takes the snapshot
// that a run starts from, gives attempts their clones, merges and bundles their
// work, and hands the result to the user.
//
// It runs the git program, on a git directory that it has written itself. So no
// configuration, hook or attribute of a user, a repository or an attempt has any effect,
// and a run's commits hold files in their working form: as they are on disk. Only
// a branch has the stored form, which the user's own git and filters make.
package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"example.com/rostrum/internal/base/ownenv"
)

// Refusal is a failure that trying again would not mend.
type Refusal string

func (r Refusal) Error() string { return string(r) }

func refuse(format string, args ...any) error { return Refusal(fmt.Sprintf(format, args...)) }

var commitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// git says where and how to run the program.
type git struct {
	dir string
	env []string
}

type gitError struct {
	command, stderr string
	status          int
}

func (e *gitError) Error() string {
	return fmt.Sprintf("git %s: %.2000s", e.command, cmp.Or(e.stderr, fmt.Sprint("exit status ", e.status)))
}

// Unwrap returns the system's error that git names, if it is one that may be this machine's fault.
func (e *gitError) Unwrap() error {
	said := strings.ToLower(e.stderr)
	for _, errno := range []syscall.Errno{syscall.ENOSPC, syscall.EDQUOT, syscall.EROFS, syscall.EMFILE, syscall.EAGAIN, syscall.ENOMEM} {
		if strings.Contains(said, errno.Error()) {
			return errno
		}
	}
	return nil
}

func exited(err error, status int) bool {
	e, ok := errors.AsType[*gitError](err)
	return ok && e.status == status
}

// Before 2.39.1, merge-tree can't write a tree, or fsck lacks some of the faults that are tolerated.
const gitWanted = "a workspace needs the git program, 2.39.1 or later"

// tooOld reads what git version prints, and trusts a program that answers otherwise.
func tooOld(version string) bool {
	v := make([]int, 3)
	n, _ := fmt.Sscanf(version, "git version %d.%d.%d", &v[0], &v[1], &v[2])
	return n >= 2 && slices.Compare(v, []int{2, 39, 1}) < 0
}

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env)} }

func (g git) stream(ctx context.Context, in io.Reader, out io.Writer, args ...string) error {
	var stderr bytes.Buffer
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = g.dir, g.env, in, out, &stderr
	// With no terminal, nothing that git starts can prompt.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = 10 * time.Second
	err := cmd.Run()
	said := strings.TrimSpace(stderr.String())
	switch exit, ran := errors.AsType[*exec.ExitError](err); {
	case err != nil && ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return errors.New(gitWanted + ": install it on PATH")
	case ran:
		// An old git dies of options that it doesn't know, in words that don't say why.
		if exit.ExitCode() >= 128 && args[0] != "version" {
			if version, _ := g.run(ctx, "version"); tooOld(version) {
				return fmt.Errorf("%s, and PATH has %s", gitWanted, version)
			}
		}
		return &gitError{args[0], said, exit.ExitCode()}
	case err == nil && (args[0] == "ls-files" || args[0] == "diff-files") && strings.Contains(said, "Permission denied"):
		// Git only warns of a folder that it can't read, and its files would be lost.
		return &gitError{args[0], said, 0}
	}
	return err
}

// runWithInput returns what git prints, less a final newline, even if it fails.
func (g git) runWithInput(ctx context.Context, in string, args ...string) (string, error) {
	var out strings.Builder
	var stdin io.Reader
	if in != "" {
		stdin = strings.NewReader(in)
	}
	err := g.stream(ctx, stdin, &out, args...)
	return strings.TrimSuffix(out.String(), "\n"), err
}

func (g git) run(ctx context.Context, args ...string) (string, error) {
	return g.runWithInput(ctx, "", args...)
}

// list is for a command that was given -z.
func (g git) list(ctx context.Context, args ...string) ([]string, error) {
	out, err := g.run(ctx, args...)
	return strings.FieldsFunc(out, func(r rune) bool { return r == 0 }), err
}

// environ is this process's environment, less git's variables. It keeps those
// that say how to reach a server, and those that start with one of keep.
func environ(keep ...string) []string {
	keep = append(keep, "GIT_EXEC_PATH=", "GIT_SSL_CA", "GIT_SSH_COMMAND=")
	env := slices.DeleteFunc(ownenv.WithoutHookSecrets(os.Environ()), func(entry string) bool {
		return strings.HasPrefix(entry, "GIT_") && !slices.ContainsFunc(keep, func(p string) bool { return strings.HasPrefix(entry, p) })
	})
	return append(env, "LC_ALL=C", "GIT_TERMINAL_PROMPT=0", "GIT_NO_REPLACE_OBJECTS=1", "GIT_OPTIONAL_LOCKS=0")
}

// withConfig adds to g's configuration, and outranks its files. The arguments are keys and values in turn.
func (g git) withConfig(pairs ...string) git {
	n := 0
	for _, entry := range g.env {
		if count, ok := strings.CutPrefix(entry, "GIT_CONFIG_COUNT="); ok {
			n, _ = strconv.Atoi(count)
		}
	}
	var env []string
	for pair := range slices.Chunk(pairs, 2) {
		env = append(env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", n, pair[0]), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", n, pair[1]))
		n++
	}
	return g.with(append(env, fmt.Sprint("GIT_CONFIG_COUNT=", n))...)
}

// usersGit runs in a repository of the user's, with their configuration but none of its hooks.
func usersGit(dir string) git {
	return git{dir, environ("GIT_CONFIG_GLOBAL=", "GIT_CONFIG_SYSTEM=", "GIT_CONFIG_NOSYSTEM=", "GIT_CEILING_DIRECTORIES=",
		"GIT_CONFIG_COUNT=", "GIT_CONFIG_KEY_", "GIT_CONFIG_VALUE_")}.
		// A partial clone would otherwise fetch whatever object it is asked about.
		with("GIT_NO_LAZY_FETCH=1", "GIT_ALLOW_PROTOCOL=none").
		withConfig("core.hooksPath", "/dev/null", "core.fsmonitor", "false",
			// Newer versions also take hooks from the configuration, whatever hooksPath says. No other event arises here.
			"hook.reference-transaction.enabled", "false", "hook.post-index-change.enabled", "false")
}

const (
	ownConfig = `[core]
	hooksPath = /dev/null
	attributesFile = /dev/null
	excludesFile = /dev/null
	protectHFS = true
	quotePath = false
[gc]
	auto = 0
[maintenance]
	auto = false
[merge]
	directoryRenames = false
[checkout]
	workers = 4
[http]
	followRedirects = false
`
	// These outrank every .gitattributes, so files are kept byte for byte.
	noAttributes = "* -text -ident !eol !crlf !filter !working-tree-encoding !merge !diff !conflict-marker-size\n"
)

// writeGitDir does what git init would, with no process and no template.
func writeGitDir(dir string, sha256 bool, config string, files map[string]string) error {
	format := "[core]\n\trepositoryFormatVersion = 0\n"
	if sha256 {
		format = "[core]\n\trepositoryFormatVersion = 1\n[extensions]\n\tobjectFormat = sha256\n"
	}
	err := errors.Join(
		os.MkdirAll(filepath.Join(dir, "refs"), 0o777), os.MkdirAll(filepath.Join(dir, "objects"), 0o777),
		writeFile(dir, "HEAD", "ref: refs/heads/work\n"), writeFile(dir, "info/attributes", noAttributes),
		writeFile(dir, "config", format+"[user]\n\tname = Rostrum\n\temail = rostrum@localhost\n"+config))
	for name, content := range files {
		err = cmp.Or(err, writeFile(dir, name, content))
	}
	return err
}

func writeFile(dir, name, content string) error {
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o666)
}

// ownGit makes a git directory at dir that only this package uses.
func ownGit(dir string, sha256 bool) (git, error) {
	g := git{dir, environ()}.with("GIT_DIR="+dir, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=/dev/null", "GIT_ATTR_NOSYSTEM=1")
	return g, writeGitDir(dir, sha256, ownConfig, nil)
}

// in gives g a work tree.
func (g git) in(dir string) git { return git{dir, g.env}.with("GIT_WORK_TREE=" + dir) }

// commit is what this package reads and writes of one.
type commit struct {
	id, tree string
	parents  []string
	time     int64
	message  string
}

func (g git) log(ctx context.Context, args ...string) (commits []commit, err error) {
	records, err := g.list(ctx, slices.Concat([]string{"log", "-z", "--format=%H%n%T%n%P%n%ct%n%B"}, args, []string{"--"})...)
	for _, record := range records {
		if lines := strings.SplitN(record, "\n", 5); len(lines) == 5 {
			c := commit{id: lines[0], tree: lines[1], parents: strings.Fields(lines[2]), message: lines[4]}
			_, _ = fmt.Sscan(lines[3], &c.time) // some old commits have none
			commits = append(commits, c)
		}
	}
	return commits, err
}

func (g git) read(ctx context.Context, id string) (commit, error) {
	commits, err := g.log(ctx, "-1", id)
	if err != nil || len(commits) == 0 {
		return commit{}, cmp.Or(err, fmt.Errorf("%s is not a commit", id))
	}
	return commits[0], nil
}

const author = "Rostrum <rostrum@localhost>"

// write returns c with its id, which depends on nothing but c.
func (g git) write(ctx context.Context, c commit) (_ commit, err error) {
	var text strings.Builder
	fmt.Fprintf(&text, "tree %s\n", c.tree)
	for _, parent := range c.parents {
		fmt.Fprintf(&text, "parent %s\n", parent)
	}
	fmt.Fprintf(&text, "author %s %d +0000\ncommitter %[1]s %[2]d +0000\n\n%s", author, c.time, c.message)
	c.id, err = g.runWithInput(ctx, text.String(), "hash-object", "-t", "commit", "-w", "--stdin")
	return c, err
}

// listFirst lists the first few of names.
func listFirst(names []string, most int) string {
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}
