package run

import (
	"os"
	"strings"

	"github.com/spf13/pflag"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/show"
)

// inputFlags give a plan its inputs. Files have a flag of their own, so that no
// VALUE, whoever wrote it, can make the command read one.
type inputFlags struct{ values, files []string }

func (f *inputFlags) add(flags *pflag.FlagSet) {
	flags.StringArrayVarP(&f.values, "input", "i", nil, "an input of the plan, as `NAME=VALUE`; repeatable")
	flags.StringArrayVar(&f.files, "input-file", nil, "an input whose value is in a file, as `NAME=FILE`; repeatable")
}

// read sets j's inputs. stdinTaken says that the plan came from standard input.
func (f *inputFlags) read(req *request, stdinTaken bool) error {
	for _, input := range f.values {
		name, text, ok := strings.Cut(input, "=")
		if !ok {
			return cli.Refuse("-i takes NAME=VALUE, not %.80q", input)
		}
		if err := req.setInput(name, text); err != nil {
			path := strings.TrimPrefix(text, "@")
			if _, statErr := os.Stat(path); statErr == nil && req.plan.Inputs[name] != nil {
				return cli.Refuse("%w; to read that file, use --input-file %s", err, show.ShellWord(name+"="+path))
			}
			return err
		}
	}
	for _, input := range f.files {
		name, path, ok := strings.Cut(input, "=")
		if !ok {
			return cli.Refuse("--input-file takes NAME=FILE, not %.80q", input)
		}
		if path == "-" && stdinTaken {
			return cli.Refuse("standard input can be read only once: give input %s a file", name)
		}
		stdinTaken = stdinTaken || path == "-"
		text, err := cli.ReadValue(path)
		if err != nil {
			return err
		}
		if err := req.setInput(name, text); err != nil {
			return cli.Refuse("%s: %w", path, err)
		}
	}
	return nil
}

func (req *request) setInput(name, text string) (err error) {
	if req.inputs[name] != nil {
		return cli.Refuse("input %s is given twice", name)
	}
	if req.inputs[name], err = req.plan.ParseInput(name, text); err != nil {
		return cli.Refuse("%w", err)
	}
	return nil
}
