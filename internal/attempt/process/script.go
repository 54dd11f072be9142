package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	quoting "mvdan.cc/sh/v3/shell"

	"example.com/rostrum/executor"
)

// longestInline is the longest script that is passed as an argument. Linux
// allows one argument 128 KiB, and other systems count the environment too.
const longestInline = 16 << 10

func scriptArgs(t *Task, scratch string, env []string) ([]string, error) {
	script := strings.TrimLeft(t.Script, "\uFEFF \t\r\n")
	line, _, _ := strings.Cut(script, "\n")
	line, named := strings.CutPrefix(line, "#!")
	interpreter := strings.Fields(line)
	// env -S takes quotes much as a shell does. It sees the script's variables, and none that this process withholds.
	if len(interpreter) > 2 && interpreter[1] == "-S" && strings.ContainsAny(line, `"'`) {
		if words, err := quoting.Fields(line, func(name string) string { return valueIn(env, name) }); err == nil {
			interpreter = slices.Delete(words, 1, 2)
		}
	}
	named = named && len(interpreter) > 0
	if !named {
		script = t.Script
	}
	switch {
	case t.Script == "":
		return nil, executor.Permanent(fmt.Errorf("role %s runs scripts, and this task has none: give it `run`, or another role", t.Role))
	case strings.ContainsRune(script, 0):
		return nil, executor.Permanent(errors.New("the script contains a NUL byte"))
	case !named && len(script) <= longestInline:
		return []string{"-e", "-c", awaitStart + script}, nil
	}
	file := filepath.Join(scratch, "script")
	if err := os.WriteFile(file, []byte(script), 0o600); err != nil {
		return nil, fmt.Errorf("write the script: %w", err)
	}
	if !named {
		return []string{"-e", "-c", awaitStart + ". '" + strings.ReplaceAll(file, "'", `'\''`) + "'"}, nil
	}
	// Left to the shell, this would be an exit status, which a review gives as its verdict.
	if program := interpreter[programAt(interpreter)]; filepath.IsAbs(program) || !strings.Contains(program, "/") && t.Env["PATH"] == "" && !strings.Contains(line, "PATH=") {
		if err := FindProgram([]string{program}); err != nil {
			return nil, fmt.Errorf("the script's #! line: %w", err)
		}
	}
	return execArgs(append(stopAtFailure(interpreter), file)), nil
}

// valueIn takes the last entry of a name, as os/exec does.
func valueIn(env []string, name string) string {
	for _, entry := range slices.Backward(env) {
		if value, found := strings.CutPrefix(entry, name+"="); found {
			return value
		}
	}
	return ""
}

// programAt finds the interpreter in the words of a #! line, behind any program that only starts it.
func programAt(words []string) int {
	if starter := filepath.Base(words[0]); starter != "env" && starter != "busybox" {
		return 0
	}
	for i := 1; i < len(words); i++ {
		switch word := words[i]; {
		case word == "-u", word == "-C":
			i++
		case !strings.HasPrefix(word, "-") && !strings.Contains(word, "="):
			return i
		}
	}
	return 0
}

var shellName = regexp.MustCompile(`^(a|ba|da|k|mk|ok|pdk|lok|po|ya|z|rba)?sh[-.\d]*$`)

// stopAtFailure gives a shell -e: after its long options, as bash demands, and
// before its others, so that a +e among those has the last word.
func stopAtFailure(words []string) []string {
	at := programAt(words)
	if !shellName.MatchString(filepath.Base(words[at])) {
		return words
	}
	for at++; at < len(words) && strings.HasPrefix(words[at], "--") && words[at] != "--"; {
		at++
	}
	return slices.Insert(words, at, "-e")
}
