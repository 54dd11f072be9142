package code

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.starlark.net/lib/json"
	"go.starlark.net/lib/math"
	"go.starlark.net/resolve"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
	"go.starlark.net/syntax"
)

// dialect is as near to Python as Starlark goes, since that is what models write.
var dialect = &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: true}

// interpret returns a failure in words that let the model fix the script.
func (c *child) interpret(script job) error {
	names := starlark.StringDict{
		"json": json.Module, "math": math.Module,
		"sum": starlark.NewBuiltin("sum", sum), "try_call": starlark.NewBuiltin("try_call", c.tryCall(script.Tools)),
	}
	var functions []string
	for _, tool := range script.Tools {
		// A tool whose name is taken, by a builtin or by another tool once - becomes _, needs try_call.
		name := strings.ReplaceAll(tool, "-", "_")
		if !names.Has(name) && !starlark.Universe.Has(name) && (name == tool || !slices.Contains(script.Tools, name)) {
			names[name] = starlark.NewBuiltin(name, c.mustCall(tool))
			functions = append(functions, name)
		}
	}
	thread := &starlark.Thread{
		Print: func(_ *starlark.Thread, text string) {
			c.send(event{Printed: text[:min(len(text), 2*maxOutput)] + "\n"})
		},
		Load: func(*starlark.Thread, string) (starlark.StringDict, error) {
			return nil, errors.New("there are no modules to load; json and math are there already")
		},
	}
	thread.SetMaxExecutionSteps(uint64(script.Steps))
	thread.OnMaxSteps = func(*starlark.Thread) {
		c.end(fmt.Errorf("the script was stopped at the limit of %d steps (the role's code.steps)", script.Steps))
	}
	_, err := starlark.ExecFileOptions(dialect, thread, "script", script.Source, names)
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		return traceback(failure)
	}
	advice := "This is Starlark, which lacks Python's import, try, class, with, is and f-strings"
	if _, ok := errors.AsType[resolve.ErrorList](err); ok && strings.Contains(err.Error(), "undefined: ") {
		advice = "Your role's tools here are: " + fmt.Sprintf("%.2000s", strings.Join(append(functions, "and no others"), ", "))
	}
	return fmt.Errorf("none of the script was run: %.2000s\n%s", err.Error(), advice)
}

// traceback names the innermost lines of the script, of which there may be 100,000.
func traceback(failure *starlark.EvalError) error {
	text, shown := failure.Msg[:min(len(failure.Msg), maxOutput)], 0
	for _, frame := range slices.Backward(failure.CallStack) {
		if frame.Pos.Line > 0 && shown < 5 {
			text += fmt.Sprintf("\n  at line %d, in %s", frame.Pos.Line, frame.Name)
			shown++
		}
	}
	return errors.New(text)
}

type builtin = func(*starlark.Thread, *starlark.Builtin, starlark.Tuple, []starlark.Tuple) (starlark.Value, error)

func (c *child) mustCall(tool string) builtin {
	return func(thread *starlark.Thread, b *starlark.Builtin, positional starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
		if len(positional) > 0 {
			return nil, fmt.Errorf("%s takes only keyword arguments: write %[1]s(NAME=VALUE)", b.Name())
		}
		a, err := c.call(thread, tool, keywords)
		if err == nil && a.Failed {
			err = fmt.Errorf("%s failed: %s", tool, a.Text)
		}
		return starlark.String(a.Text), err
	}
}

func (c *child) tryCall(tools []string) builtin {
	return func(thread *starlark.Thread, b *starlark.Builtin, positional starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
		var tool string
		if err := starlark.UnpackPositionalArgs(b.Name(), positional, nil, 1, &tool); err != nil {
			return nil, fmt.Errorf(`%w: write try_call("TOOL", NAME=VALUE)`, err)
		}
		if !slices.Contains(tools, tool) {
			return nil, fmt.Errorf("try_call: your role has no tool %.80q that a script can call", tool)
		}
		a, err := c.call(thread, tool, keywords)
		return starlarkstruct.FromStringDict(starlarkstruct.Default, starlark.StringDict{"ok": starlark.Bool(!a.Failed), "text": starlark.String(a.Text)}), err
	}
}

func (c *child) call(thread *starlark.Thread, tool string, keywords []starlark.Tuple) (answer, error) {
	arguments := starlark.NewDict(len(keywords))
	for _, pair := range keywords {
		if err := arguments.SetKey(pair[0], pair[1]); err != nil {
			return answer{}, err
		}
	}
	encoded, err := starlark.Call(thread, json.Module.Members["encode"], starlark.Tuple{arguments}, nil)
	if err != nil {
		return answer{}, fmt.Errorf("the arguments of %s can't be JSON: %s", tool, err.Error())
	}
	text, _ := starlark.AsString(encoded)
	if len(text) > maxArguments {
		return answer{}, fmt.Errorf("the arguments of %s pass the limit of %d MiB", tool, maxArguments>>20)
	}
	c.send(event{Tool: tool, Arguments: []byte(text)})
	return <-c.answers, nil
}

// sum is Python's, which Starlark leaves out and models expect.
func sum(_ *starlark.Thread, b *starlark.Builtin, positional starlark.Tuple, keywords []starlark.Tuple) (starlark.Value, error) {
	var items starlark.Iterable
	var total starlark.Value = starlark.MakeInt(0)
	err := starlark.UnpackArgs(b.Name(), positional, keywords, "iterable", &items, "start?", &total)
	if err != nil {
		return nil, err
	}
	for item := range starlark.Elements(items) {
		if total, err = starlark.Binary(syntax.PLUS, total, item); err != nil {
			return nil, err
		}
	}
	return total, nil
}
