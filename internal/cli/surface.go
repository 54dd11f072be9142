package cli

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// surfaceCommand is for internal/testing/compat, which can't import a main package and
// can't tell a flag's type from --help. It is no part of what is promised.
const surfaceCommand = "__surface"

// printSurface prints a line for each thing about cmd and its subcommands that
// a script can depend on. Each stands alone, so that an addition changes no other.
func printSurface(w io.Writer, cmd *cobra.Command) {
	path := cmd.CommandPath()
	fmt.Fprintln(w, path)
	for _, alias := range cmd.Aliases {
		fmt.Fprintln(w, path, "is also", alias)
	}
	printFlag := func(f *pflag.Flag) {
		fmt.Fprintf(w, "%s --%s %s, default %q\n", path, f.Name, f.Value.Type(), f.DefValue)
		if f.Shorthand != "" {
			fmt.Fprintf(w, "%s --%s is also -%s\n", path, f.Name, f.Shorthand)
		}
	}
	cmd.LocalFlags().VisitAll(printFlag)
	cmd.InheritedFlags().VisitAll(printFlag)
	for _, sub := range cmd.Commands() {
		printSurface(w, sub)
	}
}
