package cli

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"

	"github.com/spf13/pflag"

	"example.com/rostrum/runs"
)

// AddLabelFlag adds --label K=V, which may be repeated. Unlike pflag's own map, it takes commas and quotes as they are.
func AddLabelFlag(flags *pflag.FlagSet, labels *map[string]string, usage string) {
	flags.Func("label", usage, func(text string) error { return runs.AddLabel(labels, text) })
}

// Key returns the value of --key, or else a random one: with a key, a request can be sent again if the server
// goes away before it answers. An empty one is refused, since it most likely comes from a variable that isn't set.
func Key(flags *pflag.FlagSet) (string, error) {
	given := flags.Lookup("key")
	if given.Changed && given.Value.String() == "" {
		return "", Refuse("--key is empty, so a repeat would count again: give it a value, or leave it out")
	}
	return cmp.Or(given.Value.String(), rand.Text()), nil
}

// SubmitFlags are those of every command that starts a new run. Their fields are a runs.Submission's.
type SubmitFlags struct {
	Labels   map[string]string
	Priority *int
}

// Add adds the flags.
func (f *SubmitFlags) Add(flags *pflag.FlagSet) {
	AddLabelFlag(flags, &f.Labels, "a label of the run, as `K=V`, laid over the plan's; repeatable")
	flags.Func("priority", "the run's priority, in place of the plan's: a higher `N` goes first", func(text string) error {
		n, err := strconv.Atoi(text)
		if errors.Is(err, strconv.ErrSyntax) {
			return errors.New("it takes a whole number, such as 5 or -1")
		} else if err != nil {
			return fmt.Errorf("%.40s is out of range", text)
		}
		f.Priority = &n
		return nil
	})
}
