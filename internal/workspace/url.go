package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Allows reports whether url is one of patterns, in which * stands for any part
// of one name and ** for any path. Neither stands for a character by which a URL
// could lead to another host or folder than it seems to. A lone * allows every URL.
func Allows(patterns []string, url string) bool {
	wild := strings.NewReplacer(`\*\*`, `[\w.~+/-]*`, `\*`, `[\w.~+-]*`)
	climbs := slices.Contains(strings.FieldsFunc(url, func(r rune) bool { return r == '/' || r == ':' }), "..")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		matches, _ := regexp.MatchString("^"+wild.Replace(regexp.QuoteMeta(pattern))+"$", url)
		return pattern == url || pattern == "*" || matches && !climbs
	})
}

var (
	scheme     = regexp.MustCompile(`^([\w+.-]+):(//|:)`)
	safeScheme = regexp.MustCompile(`^(https?|ssh|git|file)://`)
)

// forURL prepares g to talk to url, and refuses one that would start a helper program.
func (g git) forURL(url string) (git, error) {
	if strings.HasPrefix(url, "-") || scheme.MatchString(url) && !safeScheme.MatchString(url) {
		return g, refuse("the workspace's url %.200q must be https, http, ssh, git, file or a path", url)
	}
	g.dir = "" // a relative path starts where this process did
	return g.with("GIT_ALLOW_PROTOCOL=https:http:ssh:git:file", "SSH_ASKPASS=", "SSH_ASKPASS_REQUIRE=never",
		"GIT_HTTP_LOW_SPEED_LIMIT=1", "GIT_HTTP_LOW_SPEED_TIME=120",
		"GIT_SSH_COMMAND="+cmp.Or(os.Getenv("GIT_SSH_COMMAND"), "ssh -o BatchMode=yes -o ServerAliveInterval=30")), nil
}

// Resolve returns the commit that ref, or else HEAD, names at url now.
func (c Cache) Resolve(ctx context.Context, url, ref string) (string, error) {
	ref = cmp.Or(ref, "HEAD")
	if commitID.MatchString(ref) {
		return ref, nil
	}
	s, err := c.scratch(ctx)
	if err != nil {
		return "", err
	}
	defer s.close()
	g, err := ownGit(filepath.Join(s.dir, "git"), false)
	if err == nil {
		g, err = g.forURL(url)
	}
	if err != nil {
		return "", err
	}
	out, err := g.run(ctx, "ls-remote", "--", url, ref, ref+"^{}")
	if err != nil {
		return "", fmt.Errorf("reach %s: %w", url, err)
	}
	ids := map[string]string{}
	for line := range strings.SplitSeq(out, "\n") {
		id, name, _ := strings.Cut(line, "\t")
		ids[name] = id
	}
	id := cmp.Or(ids[ref+"^{}"], ids[ref], ids["refs/heads/"+ref], ids["refs/tags/"+ref+"^{}"], ids["refs/tags/"+ref])
	if !commitID.MatchString(id) {
		return "", refuse("%s has no ref %q: name a branch, a tag or a whole commit id", url, ref)
	}
	return id, nil
}

func (r *Repo) fetchURL(ctx context.Context) error {
	g, err := r.forURL(r.source.URL)
	if err != nil {
		return err
	}
	config := "[fetch]\n\tfsckObjects = true\n[fetch \"fsck\"]\n\t" + strings.ReplaceAll(toleratedFaults, ",", "\n\t") + "\n"
	if err := writeGitDir(r.dir, len(r.source.Base) == 64, ownConfig+config, nil); err != nil {
		return err
	}
	fetch := func(args ...string) error {
		_, err := g.run(ctx, append([]string{"fetch", "-q", "--no-tags", "--no-recurse-submodules"}, args...)...)
		return err
	}
	// Not every server gives out a commit by its id, or without its history.
	if fetch("--depth=1", "--", r.source.URL, r.source.Base) != nil {
		refs := []string{"+refs/heads/*:refs/url/heads/*", "+refs/tags/*:refs/url/tags/*"}
		if strings.HasPrefix(r.source.Ref, "refs/") {
			refs = append(refs, "+"+r.source.Ref+":refs/url/named")
		}
		if err := fetch(append([]string{"--", r.source.URL}, refs...)...); err != nil {
			return fmt.Errorf("clone %s: %w", r.source.URL, err)
		}
	}
	if err := r.setShallow(r.source.Base); err != nil {
		return err
	}
	return r.markComplete(ctx, r.source.Base)
}
