package roles

import (
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/hosts"
)

var sandboxKeys = &document.Keys{Known: []string{"sandbox", "writable", "readable", "network", "secrets"}}

// readSandbox reads the keys that may be written beside a role's kind, or inside it.
func (role *Role) readSandbox(r *document.Reader, n *document.Node) {
	role.Secrets = append(role.Secrets, readVariables(r, n.Get("secrets"), "secrets")...)
	role.Writable = append(role.Writable, readWords(r, n.Get("writable"), "writable", nil)...)
	role.Readable = append(role.Readable, readWords(r, n.Get("readable"), "readable", nil)...)
	role.readNetwork(r, n.Get("network"))
	setting := n.Get("sandbox")
	if setting.Unset() {
		return
	}
	switch sandbox := Sandbox(setting.Text); {
	case sandbox != Landlock && sandbox != NoSandbox:
		r.Fault(setting, "sandbox must be landlock or none, not %s", document.Describe(setting))
	case role.Sandbox != "" && role.Sandbox != sandbox:
		r.Fault(setting, "sandbox is both %s and %s", role.Sandbox, sandbox)
	default:
		role.Sandbox = sandbox
	}
}

// notHosts are words that people write for true or false. As names of hosts they would allow nothing.
var notHosts = []string{"true", "false", "yes", "no", "on", "off", "all", "any", "none", "host"}

func (role *Role) readNetwork(r *document.Reader, n *document.Node) {
	if n.Unset() {
		return
	}
	var network Network
	if n.Kind == document.Bool {
		network.Open = r.Bool(n, "network")
	} else {
		network.Hosts = readWords(r, n, "network", func(item *document.Node) {
			if slices.Contains(notHosts, strings.ToLower(item.Text)) {
				r.Fault(item, "network is true, false or a list of hosts, such as [proxy.golang.org], and %s is no host", document.Quote(item.Text))
			} else if host, err := hosts.Parse(item.Text); err != nil {
				r.Fault(item, "network: %v", err)
			} else if _, forwarded := host.Loopback(); host.Local() && !forwarded {
				r.Fault(item, "network: a confined process has a loopback of its own; to reach a service on this machine's, write localhost:PORT")
			}
		})
	}
	if earlier := role.Network; earlier != nil {
		if earlier.Open != network.Open {
			r.Fault(n, "network is true in one place, and limited in another")
		}
		network.Hosts = append(earlier.Hosts, network.Hosts...)
	}
	role.Network = &network
}

// checkSandbox refuses limits that would have no effect, since their author would rely on them.
func (role *Role) checkSandbox(r *document.Reader, n *document.Node) {
	var key string
	switch {
	case role.Writable != nil:
		key = "writable"
	case role.Readable != nil:
		key = "readable"
	case role.Network != nil && !role.Network.Open:
		key = "network"
	}
	switch role.Kind {
	case Echo:
		if role.Sandbox != "" || key != "" || role.Network != nil {
			r.Fault(n, "an echo role starts no process, so it takes none of sandbox, writable, readable and network")
		}
		return
	case Command, Worker, CLI:
		if key != "" && role.Sandbox == "" {
			r.Fault(n, "%s limits nothing without a sandbox; add sandbox: landlock", key)
		}
	case Shell, Agent: // these have a sandbox by default
	}
	if role.Sandbox == NoSandbox && role.Network != nil && !role.Network.Open {
		r.Fault(n, "network limits nothing with sandbox: none; remove one of the two")
	}
}
