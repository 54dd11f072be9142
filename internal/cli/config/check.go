package config

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"example.com/rostrum/internal/attempt/sandbox"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/handlers"
)

// Check writes to out which of the named roles, or of all in the file, could work
// here. Its error has every fault of the others.
func (r *Roles) Check(ctx context.Context, out io.Writer, data string, names []string) error {
	names, err := r.choose(names)
	if err != nil {
		return err
	}
	sandbox.Harden()
	hidden := hiddenPaths(data, nil)
	notes, errs := make([][]string, len(names)), make([]error, len(names))
	var checks sync.WaitGroup
	for i, name := range names {
		checks.Go(func() { notes[i], errs[i] = handlers.Check(ctx, r.Defined[name], r.file, hidden...) })
	}
	checks.Wait()
	if err := ctx.Err(); err != nil {
		return err
	}
	var faults strings.Builder
	failed := 0
	for i, name := range names {
		if errs[i] == nil {
			fmt.Fprintln(out, cli.Printable(strings.Join(append([]string{"role " + name + ": ok"}, notes[i]...), "\n  ")))
			continue
		}
		failed++
		for line := range strings.SplitSeq(errs[i].Error(), "\n") {
			fmt.Fprintf(&faults, "\nrole %s: %s", name, line)
		}
	}
	if failed > 0 {
		return cli.Refuse("%d of %d roles can't work here%s", failed, len(names), faults.String())
	}
	return nil
}
