package shell

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// maxDepth bounds scripts within scripts.
const maxDepth = 8

var (
	// builtins start no program, so an allow list need not name them.
	builtins = strings.Fields(": [ break cd continue echo exit false printf pwd read set shift test true wait")
	// wrappers start a program that one of their arguments names.
	wrappers = strings.Fields("builtin busybox command doas env exec find flock nice nohup setsid stdbuf sudo time timeout watch xargs")
	shells   = strings.Fields("ash bash dash ksh sh zsh")
)

// lists say which programs a command may name.
type lists struct{ allow, deny []string }

// check looks at every simple command in script, whether or not it would be reached.
func (l lists) check(script string, depth int) error {
	if len(l.allow)+len(l.deny) == 0 {
		return nil
	}
	if depth > maxDepth {
		return errors.New("the command nests too many shells to be checked: simplify it")
	}
	file, err := syntax.NewParser(syntax.Variant(syntax.LangBash)).Parse(strings.NewReader(script), "")
	if err != nil {
		return fmt.Errorf("the command can't be parsed, so its programs can't be checked: %w", err)
	}
	syntax.Walk(file, func(node syntax.Node) bool {
		if err != nil {
			return false
		}
		switch node := node.(type) {
		case *syntax.CallExpr:
			if len(node.Args) > 0 {
				err = l.checkCall(node.Args, depth)
			}
		case *syntax.Assign:
			if len(l.allow) > 0 && node.Name != nil && node.Name.Value == "PATH" {
				err = errors.New("PATH can't be changed, since only some programs are allowed")
			}
		}
		return true
	})
	return err
}

func (l lists) checkCall(words []*syntax.Word, depth int) error {
	name, plain := literal(words[0])
	if !plain {
		return errors.New("a program's name comes from a variable, a pattern or a substitution, so it can't be checked: write it out")
	}
	if len(l.allow) > 0 && !slices.Contains(l.allow, name) && !slices.Contains(builtins, name) {
		return fmt.Errorf("%s is not allowed: use only %s", name, strings.Join(l.allow, ", "))
	}
	// Each wrapper has its own options, so any of its arguments may be the program.
	if !slices.Contains(wrappers, path.Base(name)) {
		return l.checkProgram(name, words[1:], depth)
	}
	for i, word := range words {
		if name, plain := literal(word); plain {
			if err := l.checkProgram(name, words[i+1:], depth); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkProgram applies the deny list, and checks any script among the arguments.
func (l lists) checkProgram(name string, args []*syntax.Word, depth int) error {
	name = path.Base(name)
	if slices.ContainsFunc(l.deny, func(denied string) bool { return path.Base(denied) == name }) {
		return fmt.Errorf("%s is not allowed in this role: do without it", name)
	}
	switch {
	case name == "eval":
	case slices.Contains(shells, name):
		flag := slices.IndexFunc(args, func(word *syntax.Word) bool {
			text, _ := literal(word)
			return isOption(text) && !strings.HasPrefix(text, "--") && strings.Contains(text, "c")
		})
		if flag < 0 {
			return nil
		}
		args = args[flag+1:]
		for len(args) > 0 && isOption(args[0].Lit()) {
			args = args[1:]
		}
		args = args[:min(1, len(args))]
	default:
		return nil
	}
	script := make([]string, len(args))
	for i, word := range args {
		var plain bool
		script[i], plain = literal(word)
		if !plain {
			return fmt.Errorf("the script given to %s is computed, so its programs can't be checked: run it directly", name)
		}
	}
	return l.check(strings.Join(script, " "), depth+1)
}

func isOption(text string) bool { return strings.HasPrefix(text, "-") }

// literal returns a word without its quoting, unless it depends on an expansion.
func literal(word *syntax.Word) (text string, plain bool) {
	var b strings.Builder
	for _, part := range word.Parts {
		switch part := part.(type) {
		case *syntax.Lit:
			if strings.ContainsAny(part.Value, "*?[{") && word.Lit() != "[" {
				return "", false
			}
			b.WriteString(unescape(part.Value, ""))
		case *syntax.SglQuoted:
			if part.Dollar {
				return "", false
			}
			b.WriteString(part.Value)
		case *syntax.DblQuoted:
			for _, inner := range part.Parts {
				lit, ok := inner.(*syntax.Lit)
				if !ok {
					return "", false
				}
				b.WriteString(unescape(lit.Value, "$`\"\\"))
			}
		default:
			return "", false
		}
	}
	return b.String(), true
}

// unescape drops a backslash before any of special, or before anything if that is empty.
func unescape(text, special string) string {
	var b strings.Builder
	for i := 0; i < len(text); i++ {
		if text[i] == '\\' && i+1 < len(text) && (special == "" || strings.IndexByte(special, text[i+1]) >= 0) {
			i++
		}
		b.WriteByte(text[i])
	}
	return b.String()
}
