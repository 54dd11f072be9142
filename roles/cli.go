package roles

import (
	"slices"
	"strings"

	"example.com/rostrum/internal/base/document"
)

// CLISpec configures a role of the CLI kind.
type CLISpec struct {
	// Preset is claude, codex or gemini.
	Preset string
	// Program, if set, runs in place of the one that the preset is named for.
	Program string
	// Args are added to the preset's arguments.
	Args []string
	// PresetArgs, unless nil, replace the preset's arguments.
	PresetArgs []string
}

var (
	cliPresets = []string{"claude", "codex", "gemini"}
	cliKeys    = &document.Keys{
		Known: []string{"preset", "program", "args", "preset_args"},
		Foreign: map[string]string{
			"name": "preset", "command": "program", "path": "program", "binary": "program",
			"arguments": "args", "flags": "args", "extraargs": "args",
			"model":   "pass it to the program, as in args: [--model, NAME]",
			"sandbox": "it belongs beside cli", "writable": "it belongs beside cli", "slots": "it belongs beside cli",
		},
	}
)

func readCLI(r *document.Reader, n *document.Node) *CLISpec {
	if !r.Fields(n, "cli", cliKeys) && !n.Unset() {
		return nil
	}
	spec := &CLISpec{Preset: r.Exact(n.Get("preset"), "preset"), Program: r.Exact(n.Get("program"), "program")}
	switch known := strings.Join(cliPresets, ", "); {
	case spec.Preset == "":
		r.Fault(n, "cli needs a preset: one of %s", known)
	case !slices.Contains(cliPresets, spec.Preset):
		r.Fault(n.Get("preset"), "preset must be one of %s, not %s%s", known, document.Quote(spec.Preset), r.Suggest(spec.Preset, cliPresets))
	}
	// Falling back to the preset's program would run one that was not meant.
	if program := n.Get("program"); program != nil && program.Kind < document.List && spec.Program == "" {
		r.Fault(program, "program is empty; give its path, or leave it out")
	}
	if args := n.Get("args"); !args.Unset() {
		spec.Args = readArguments(r, r.List(args, "args"))
	}
	if args := n.Get("preset_args"); !args.Unset() {
		spec.PresetArgs = readArguments(r, r.List(args, "preset_args"))
	}
	return spec
}
