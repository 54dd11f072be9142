package orchestrator

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/home"
)

// overridePath is where a local run notes a roles file that redefined built-in roles.
// A run that lacks any other role of its file is refused for that. These it would
// find, and go on with another model or without its sandbox.
func overridePath(folder home.Folder, run string) string {
	return filepath.Join(string(folder), "overrides", run)
}

// noteOverrides replaces the run's note, so it always tells of the latest start.
func noteOverrides(folder home.Folder, run, rolesFile string, defined *cli.Roles) error {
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

// insistOnRoles refuses to carry on a run here with built-in roles that it had redefined.
func (a *app) insistOnRoles(cmd *cobra.Command, run string) error {
	folder, err := home.Locate(a.data)
	if err != nil || cmd.Flags().Changed("roles") {
		return err
	}
	if rolesFile, err := os.ReadFile(overridePath(folder, run)); err == nil {
		return cli.Refuse("run %s had a roles file that redefines a built-in role: add --roles %s, or --roles '' to do without it",
			run, shellWord(string(rolesFile)))
	}
	return nil
}

// forgetOverrides is only tidiness: a note whose run is gone is never read.
func (a *app) forgetOverrides(runs []string) {
	if folder, err := home.Locate(a.data); err == nil && a.namedServer() == "" {
		for _, run := range runs {
			_ = os.Remove(overridePath(folder, run))
		}
	}
}
