package roles

import (
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/duration"
)

// File is a roles file. Roles holds only the roles that it defines.
type File struct {
	Models map[string]Model
	Roles  map[string]Role
}

var (
	fileKeys = &document.Keys{
		Known:   []string{"models", "roles"},
		Foreign: map[string]string{"agents": "roles", "workers": "roles", "providers": "models", "steps": "this looks like a plan, not a roles file"},
	}
	roleKeys = &document.Keys{
		Known: []string{"shell", "command", "worker", "echo", "agent", "cli", "models", "slots", "clone", "sandbox", "writable", "readable", "network", "secrets"},
		Foreign: map[string]string{
			"run": "command", "cmd": "command", "exec": "command", "script": "command",
			"concurrency": "slots", "parallel": "slots", "workers": "write worker for the program to keep running, or slots for how many tasks at once",
			"model": "it belongs under agent; a script or a program lists models", "instructions": "it belongs under agent", "tools": "it belongs under agent",
			"approve": "it belongs under agent", "delegate": "it belongs under agent", "mcp": "it belongs under agent",
			"limits": "it belongs under agent", "preset": "it belongs under cli",
			"extends": "it belongs under agent", "guardrails": "it belongs under agent",
		},
	}
)

// Parse reads a roles file, in YAML or JSON. The error lists every fault, each
// as FILE:LINE:COL: message; file is used for nothing else.
func Parse(file string, src []byte) (*File, error) {
	r, root := document.Read(file, src)
	if root == nil {
		return nil, r.Err()
	}
	if root.Unset() {
		r.Fault(root, "the file is empty")
	}
	r.Fields(root, "a roles file", fileKeys)
	models, roles := root.Get("models"), root.Get("roles")
	r.Map(models, "models")
	r.Map(roles, "roles")

	f := &File{Models: map[string]Model{}, Roles: map[string]Role{}}
	for name, n := range models.Pairs() {
		r.Subject = document.Subject{Kind: "model", Name: name.Text}
		f.Models[name.Text] = readModel(r, n)
	}
	modelNames := slices.Sorted(maps.Keys(f.Models))
	for name, n := range roles.Pairs() {
		r.Subject = document.Subject{}
		if err := CheckName(name.Text); err != nil {
			r.Fault(name, "%v", err)
		}
		r.Subject = document.Subject{Kind: "role", Name: name.Text}
		f.Roles[name.Text] = readRole(r, n, modelNames)
	}
	if err := r.Err(); err != nil {
		return nil, err
	}
	return f, nil
}

func readRole(r *document.Reader, n *document.Node, models []string) Role {
	if kind := Kind(n.Text); kind == Shell || kind == Echo || kind == Agent {
		r.Fault(n, "a role is a map; write {%s: {}}", kind)
		return Role{}
	}
	if !r.Fields(n, "a role", roleKeys) && !n.Unset() {
		return Role{}
	}
	role := Role{Slots: r.Count(n.Get("slots"), "slots", 1, 0), Clone: readWords(r, n.Get("clone"), "clone", nil)}
	for key, value := range n.Pairs() {
		kind := Kind(key.Text)
		switch kind {
		case Shell:
			if !value.Unset() && value.Kind != document.Map {
				r.Fault(value, "shell takes no settings but those of its sandbox, and secrets; write shell: {}")
			} else if r.Fields(value, "shell", sandboxKeys) {
				role.readSandbox(r, value)
			}
		case Echo:
			if !value.Unset() && (value.Kind != document.Map || len(value.Items) > 0) {
				r.Fault(value, "%s takes no settings; write %[1]s: {}", kind)
			}
		case Command, Worker:
			role.Command = readProgram(r, value, key.Text)
		case Agent:
			role.Agent = readAgent(r, value, models)
			role.readSandbox(r, value)
		case CLI:
			role.CLI = readCLI(r, value)
		default:
			continue
		}
		if role.Kind != "" {
			r.Fault(key, "a role has one kind, but this has both %s and %s", role.Kind, kind)
		}
		role.Kind = kind
	}
	if role.Kind == "" {
		r.Fault(n, "the kind is missing; add one of shell: {}, command: [PROGRAM, …], worker: [PROGRAM, …], agent: {…}, cli: {…} or echo: {}")
	}
	role.Models = readModelNames(r, n.Get("models"), "models", models)
	switch role.Kind {
	case Agent, CLI, Echo:
		if role.Models != nil {
			r.Fault(n.Get("models"), "models is for a shell, command or worker role; an agent names its own under agent, as model")
		}
	case Shell, Command, Worker:
	}
	role.readSandbox(r, n)
	role.checkSandbox(r, n)
	return role
}

func readModelNames(r *document.Reader, n *document.Node, name string, defined []string) []string {
	return readWords(r, n, name, func(item *document.Node) {
		if !slices.Contains(defined, item.Text) {
			r.Fault(item, "the model %s is not defined under models%s", document.Quote(item.Text), r.Suggest(item.Text, defined))
		}
	})
}

// readWords reads one word or a list of them, and passes each to check, if there is one.
func readWords(r *document.Reader, n *document.Node, name string, check func(*document.Node)) (words []string) {
	items := document.OneOrMore(n)
	for i := range items {
		item := &items[i]
		word := r.Exact(item, "an entry of "+name)
		switch {
		case item.Kind >= document.List:
		case word == "":
			r.Fault(item, "%s has an empty entry", name)
		case n.Kind != document.List && item.Plain && strings.Contains(word, ", "):
			r.Fault(item, "%s takes several as a list; put [ ] around them", name)
		case !slices.Contains(words, word):
			words = append(words, word)
			if check != nil {
				check(item)
			}
		}
	}
	return words
}

// readVariables quotes nothing back, as a value is easily pasted in place of its name.
func readVariables(r *document.Reader, n *document.Node, name string) []string {
	return readWords(r, n, name, func(item *document.Node) {
		if !document.IsVariable(item.Text) {
			r.Fault(item, "%s lists the names of environment variables, such as MY_TOKEN: no $, and not their values", name)
		}
	})
}

func readTimeout(r *document.Reader, n *document.Node) time.Duration {
	return readDuration(r, n, "timeout")
}

func readDuration(r *document.Reader, n *document.Node, name string) time.Duration {
	if n.Unset() {
		return 0
	}
	d, ok := duration.Parse(n.Text)
	if !ok || d == 0 {
		r.Fault(n, "%s must be a time with a unit, such as 30s or 10m (the units are %s), not %s", name, duration.Units, document.Describe(n))
	}
	return d
}

func readProgram(r *document.Reader, n *document.Node, key string) []string {
	if n.Kind != document.List {
		r.Fault(n, "%s must be a list of the program and its arguments, such as [python3, handler.py], not %s", key, document.Describe(n))
		return nil
	}
	command := readArguments(r, n.Items)
	if len(command) == 0 || command[0] == "" {
		r.Fault(n, "%s must start with the program to run", key)
	}
	return command
}

func readArguments(r *document.Reader, words []document.Node) []string {
	args := make([]string, len(words))
	for i := range words {
		word := &words[i]
		r.Exact(word, "an argument")
		// Taken as written, since the arguments ~ and null are not YAML's null.
		args[i] = word.Text
		if strings.ContainsRune(word.Text, 0) {
			r.Fault(word, "an argument can't hold a NUL character")
		}
	}
	return args
}
