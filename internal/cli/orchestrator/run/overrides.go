package run

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/config"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home"
)

// overridePath is where a local run records a roles file that redefined built-in roles.
// Resumed without the file, a run is refused if it lacks a role. But it would find the
// built-in ones, and silently go on with another model or without its sandbox.
func overridePath(folder home.Folder, run string) string {
	return filepath.Join(string(folder), "overrides", run)
}

// recordOverrides replaces the run's record, so that it describes the latest start.
func recordOverrides(folder home.Folder, run, rolesFile string, defined *config.Roles) error {
	path := overridePath(folder, run)
	if !defined.Overrides() {
		return os.RemoveAll(path)
	}
	if rolesFile != "-" {
		var err error
		if rolesFile, err = filepath.Abs(rolesFile); err != nil {
			return err
		}
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(rolesFile), 0o600)
}

// requireRolesFile refuses to carry on a run here with built-in roles that it had redefined.
func requireRolesFile(g *session.Global, cmd *cobra.Command, run string) error {
	folder, err := home.Locate(g.Data)
	if err != nil || cmd.Flags().Changed("roles") {
		return err
	}
	if rolesFile, err := os.ReadFile(overridePath(folder, run)); err == nil {
		return cli.Refuse("run %s had a roles file that redefines a built-in role: add --roles %s, or --roles '' to do without it",
			run, show.ShellWord(string(rolesFile)))
	}
	return nil
}

// ForgetOverrides removes the records of runs that were pruned. A failure is harmless, as nothing reads them.
func ForgetOverrides(g *session.Global, runs []string) {
	if folder, err := home.Locate(g.Data); err == nil && g.NamedServer() == "" {
		for _, run := range runs {
			_ = os.Remove(overridePath(folder, run))
		}
	}
}
