package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rostrum/internal/base/document"
)

// NewCommand returns a command that takes as many arguments as its usage line names.
// Those in brackets may be left out, and one that ends in "..." may be repeated.
func NewCommand(usage, short string) *cobra.Command {
	cmd := &cobra.Command{Use: usage, Short: short}
	most := len(strings.Fields(usage)) - 1
	switch least := most - strings.Count(usage, "["); {
	case strings.HasSuffix(usage, "..."):
	case most == 0:
		cmd.Args = cobra.NoArgs
	case least == most:
		cmd.Args = cobra.ExactArgs(most)
	case least == 0:
		cmd.Args = cobra.MaximumNArgs(most)
	default:
		cmd.Args = cobra.RangeArgs(least, most)
	}
	return cmd
}

var negativeNumber = regexp.MustCompile(`^-\.?[0-9]`)

// withNegativeValue puts a negative number behind --, for a command whose last argument is a VALUE. It would be taken for a flag.
func withNegativeValue(root *cobra.Command, args []string) []string {
	cmd, _, err := root.Find(args)
	if err != nil || !strings.HasSuffix(strings.TrimSuffix(cmd.Use, "]"), "VALUE") || slices.Contains(args, "--") {
		return args
	}
	for i := 0; i < len(args); i++ {
		name, long := strings.CutPrefix(args[i], "--")
		if flag := cmd.Flag(name); long && flag != nil && flag.NoOptDefVal == "" {
			i++ // what follows is the flag's own
		} else if negativeNumber.MatchString(args[i]) {
			return slices.Concat(args[:i], args[i+1:], []string{"--", args[i]})
		}
	}
	return args
}

var valuesOfType = map[string]string{
	"duration": "a time with a unit (ms, s, m or h), such as 30s",
	"int":      "a whole number in plain digits, such as 16",
	"int64":    "a whole number in plain digits, such as 100000",
	"float64":  "a number in plain digits, such as 2.5",
	"bool":     "true or false, or no value",
}

// explainUsage adds the likely fix to an error in parsing args.
func explainUsage(cmd *cobra.Command, args []string, err error) error {
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if want := valuesOfType[invalid.GetFlag().Value.Type()]; want != "" {
			return fmt.Errorf("--%s takes %s, not %s", invalid.GetFlag().Name, want, document.Quote(invalid.GetValue()))
		}
		return err
	}
	for _, arg := range args {
		if strings.HasPrefix(arg, "–") || strings.HasPrefix(arg, "—") || strings.HasPrefix(arg, "−") {
			return fmt.Errorf("%w; %s starts with a typographic dash, so retype it with - or --", err, document.Quote(arg))
		}
	}
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return fmt.Errorf("%w%s", err, adviseFlag(cmd, unknown))
	}
	for _, arg := range cmd.Flags().Args() {
		if strings.Contains(arg, "=") && cmd.Flag("input") != nil {
			return fmt.Errorf("%w; give each input as -i NAME=VALUE, with no space around the =", err)
		}
	}
	if strings.Contains(err.Error(), "arg(s), received") && cmd.Flags().NArg() >= len(strings.Fields(cmd.Use)) {
		return fmt.Errorf("%w; put straight quotes around a name or a value with spaces in it", err)
	}
	return err
}

func adviseFlag(cmd *cobra.Command, unknown *pflag.NotExistError) string {
	word := unknown.GetSpecifiedName()
	if letters := unknown.GetSpecifiedShortnames(); letters != "" {
		if _, err := os.Lstat("-" + letters); err == nil {
			return "; write a file whose name starts with a dash as ./-" + letters
		}
		word, _, _ = strings.Cut(letters, "=")
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) { names = append(names, "--"+flag.Name) })
	advice := document.Suggest(word, names)
	if cmd.Flag("input") != nil {
		return cmp.Or(advice, "; a plan's input is given as -i NAME=VALUE")
	}
	return advice
}

// Arg is empty if an optional argument was left out.
func Arg(args []string, i int) string {
	if i < len(args) {
		return args[i]
	}
	return ""
}

// OneOf completes a flag with fixed words.
func OneOf(words ...string) cobra.CompletionFunc {
	return cobra.FixedCompletions(words, cobra.ShellCompDirectiveNoFileComp)
}
