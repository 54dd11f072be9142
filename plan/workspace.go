package plan

import (
	"strings"

	"example.com/rostrum/internal/base/document"
)

// Workspace is the files that a run starts from: a folder, or a git repository elsewhere.
type Workspace struct {
	// Path is relative to the plan's file. Only a client opens it.
	Path string `json:"path,omitempty"`
	URL  string `json:"url,omitempty"`
	// Ref is a branch, a tag or a commit of URL. The default is its HEAD.
	Ref string `json:"ref,omitempty"`
}

var workspaceKeys = &document.Keys{
	Known:   []string{"path", "url", "ref"},
	Foreign: map[string]string{"dir": "path", "folder": "path", "repo": "url", "repository": "url", "branch": "ref", "tag": "ref"},
}

func (p *parser) readWorkspace(n *document.Node) *Workspace {
	if p.depth == 0 && !n.Unset() && n.Kind < document.List {
		p.Fault(n, "workspace must be a map such as {path: .} or {url: URL}, not %s", document.Describe(n))
		return nil
	}
	if p.depth > 0 || !p.Fields(n, "workspace", workspaceKeys) {
		return nil
	}
	field := func(name string) string {
		text := p.Exact(n.Get(name), "workspace."+name)
		if strings.Contains(text, "${{") {
			p.Fault(n.Get(name), "workspace.%s can't hold an expression", name)
		}
		return text
	}
	w := &Workspace{Path: field("path"), URL: field("url"), Ref: field("ref")}
	switch {
	case (w.Path == "") == (w.URL == ""):
		p.Fault(n, "workspace needs either a path or a url")
	case w.Path != "" && w.Ref != "":
		p.Fault(n.Get("ref"), "workspace.ref goes with a url; a path is taken as it is")
	case strings.HasPrefix(w.URL, "-") || strings.HasPrefix(w.Ref, "-"):
		p.Fault(n, "a workspace's url and ref can't start with a dash")
	}
	return w
}
