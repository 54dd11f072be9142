// Package plans has the commands that help a person or an assistant to write a plan.
package plans

import (
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/spf13/cobra"

	"example.com/rostrum/dag/reduce"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/plan"
)

// Read reads and checks the plan in a file, or in standard input for "-".
func Read(path string) (*plan.Plan, []byte, error) {
	source, err := cli.ReadFile(path, plan.MaxBytes)
	if err != nil {
		return nil, nil, err
	}
	p, err := plan.Parse(cli.FileName(path), source)
	return p, source, err
}

// Validate returns the validate command.
func Validate(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("validate PLAN", "Check a plan, and list every fault")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		p, _, err := Read(args[0])
		if err != nil {
			return err
		}
		stored, parts := p.Stored(), show.Plural(len(p.Steps), "step")
		if on := p.On.Stored(); on != nil {
			stored = fmt.Appendf(stored[:len(stored)-1], `,"on":%s}`, on)
		}
		if count := len(p.On.Schedules); count > 0 {
			parts += ", " + show.Plural(count, "schedule")
		}
		if p.On.Webhook != nil {
			parts += ", a webhook"
		}
		return g.Show(stored, func(w io.Writer) {
			fmt.Fprintf(w, "%s is valid: %s\n", args[0], parts)
		})
	}
	return cmd
}

// Schema returns the schema command.
func Schema() *cobra.Command {
	cmd := cli.NewCommand("schema", "Print the JSON Schema of the plan format, for an editor")
	cmd.Example = "  orchestrator schema >plan.schema.json"
	cmd.RunE = func(*cobra.Command, []string) error {
		_, err := os.Stdout.Write(plan.JSONSchema())
		return err
	}
	return cmd
}

// notation is a language for graphs. Nodes are named by position, and ids appear
// only in quoted labels, so none can be taken for a keyword or for markup.
type notation struct {
	head, foot string
	// These are formats: of a name and a label, or for an edge, of two names.
	task, fanOut, person, openChild, edge string
	closeChild, lineBreak                 string
	quote                                 func(string) string
}

var notations = map[string]notation{
	"mermaid": {
		head: "flowchart LR\n",
		task: `%s["%s"]`, fanOut: `%s[["%s"]]`, person: `%s{{"%s"}}`, edge: "%s --> %s",
		openChild: `subgraph %s_plan["%s"]`, closeChild: "end", lineBreak: "<br>", quote: mermaidText,
	},
	"dot": {
		head: "digraph plan {\n  rankdir=LR;\n  node [shape=box];\n", foot: "}\n",
		task: `%s [label="%s"];`, fanOut: `%s [label="%s", shape=box3d];`, person: `%s [label="%s", shape=hexagon];`, edge: "%s -> %s;",
		openChild: `subgraph cluster_%s { label="%s";`, closeChild: "}", lineBreak: `\n`,
		quote: strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;").Replace,
	},
}

// Graph returns the graph command.
func Graph(g *session.Global) *cobra.Command {
	var format string
	cmd := cli.NewCommand("graph PLAN", "Print a plan's graph, as Mermaid or DOT")
	cmd.Example = "  orchestrator graph plan.yaml --format dot | dot -Tsvg >plan.svg"
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		n, ok := notations[format]
		if !ok {
			return cli.Refuse("--format is mermaid or dot, not %.80q", format)
		}
		p, _, err := Read(args[0])
		if err != nil {
			return err
		}
		var steps strings.Builder
		n.draw(&steps, p, "s", "  ")
		text := n.head + steps.String() + n.foot
		return g.Show(map[string]string{"format": format, "text": text}, func(w io.Writer) { fmt.Fprint(w, text) })
	}
	cmd.Flags().StringVar(&format, "format", "mermaid", "`FORMAT` is mermaid or dot")
	_ = cmd.RegisterFlagCompletionFunc("format", cli.OneOf(slices.Sorted(maps.Keys(notations))...))
	return cmd
}

func (n notation) draw(w io.Writer, p *plan.Plan, prefix, indent string) {
	line := func(format string, args ...any) { fmt.Fprintf(w, indent+format+"\n", args...) }
	name := func(i int) string { return fmt.Sprint(prefix, i) }
	for i, step := range p.Steps {
		shape := n.task
		if step.ForEach != nil {
			shape = n.fanOut
		} else if step.Kind == plan.KindAsk {
			shape = n.person
		}
		line(shape, name(i), n.quote(step.ID)+n.lineBreak+n.quote(cli.Line(caption(step), 200)))
		if step.Kind == plan.KindPlan {
			line(n.openChild, name(i), n.quote("plan of "+step.ID))
			n.draw(w, step.Plan, name(i)+"_", indent+"  ")
			line(n.closeChild)
		}
	}
	for i, implied := range reduce.Implied(p.Graph()) {
		for _, need := range p.Graph().Needs(i) {
			if !slices.Contains(implied, need) {
				line(n.edge, name(need), name(i))
			}
		}
	}
}

// caption says who does a step, and on what terms.
func caption(step *plan.Step) string {
	var text string
	switch step.Kind {
	case plan.KindRole, plan.KindScript:
		text = step.Role
	case plan.KindAsk:
		text = "question"
		if step.Approval {
			text = "approval"
		}
	case plan.KindPlan, plan.KindGenerated:
		text = "child run"
	case plan.KindSleep:
		text = "sleep"
	case plan.KindWait:
		text = "signal " + step.Wait
	}
	if step.ForEach != nil {
		text += ", for each item"
	}
	if step.If != nil {
		text += ", conditional"
	}
	if len(step.Reviews) > 0 {
		text += ", " + show.Plural(len(step.Reviews), "review")
	}
	return text
}

// mermaidText writes as entities whatever could be read as HTML or Markdown.
func mermaidText(text string) string {
	var out strings.Builder
	runes := []rune(text)
	plain := func(i int) bool {
		return i >= 0 && i < len(runes) && (unicode.IsLetter(runes[i]) || unicode.IsDigit(runes[i]))
	}
	for i, r := range runes {
		if plain(i) || r == ' ' || r == ',' || strings.ContainsRune("_-.", r) && plain(i-1) && plain(i+1) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
