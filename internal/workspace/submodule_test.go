package workspace

import (
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/expect"
)

const (
	submodule = "git -c protocol.file.allow=always submodule -q "
	// withSubmodules has lib, which has inner, and idle, which is not checked out.
	withSubmodules = `for name in inner lib; do (git init -qb main ../$name; cd ../$name; echo $name >code; echo '*.o' >.gitignore
			test $name = inner || ` + submodule + `add "$PWD/../inner" inner; git add .; git commit -qm Code); done
		` + repository + `for name in lib idle; do ` + submodule + `add "$PWD/../lib" $name; done; echo code >.gitignore; git add .; git commit -qm Submodules
		` + submodule + "update --init --recursive lib; " + submodule + "deinit -f idle\n"
)

// fails returns the error of a step that runs script.
func (r *run) fails(script string) error {
	c := r.clone("a", "", bus.Workspace{})
	defer c.Close()
	sh(r.t, c.Dir(), script)
	_, err := c.Finish(r.t.Context())
	return err
}

func TestSubmodulesHaveTheirFilesAndStaySubmodules(t *testing.T) {
	t.Parallel()
	dir := usersFolder(t, withSubmodules+"echo dirty >>lib/code; touch lib/loose lib/private lib/a.o; echo private >.git/modules/lib/info/exclude")
	r := startRun(t, dir)
	equal(t, "files", r.look("cat lib/code lib/inner/code | xargs; ls lib idle | xargs"), "lib dirty inner\nidle: lib: code inner loose")
	says(t, r.fails("echo x >lib/code"), false, "submodule lib, such as lib/code,")
	r.mustBranch(dir, r.step("a", "touch new lib/built.o"))
	equal(t, "changed", sh(t, dir, allChanged), "new")

	moved := sh(t, dir, "git branch -qD result; cd lib; git commit -qam Later; git rev-parse HEAD")
	startRun(t, dir).mustBranch(dir)
	equal(t, "a submodule at another commit", sh(t, dir, allChanged+"; git rev-parse result:lib"), "lib\n"+moved)
}

func TestAFaultyListOfSubmodulesIsNotTheStepsFault(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"mkdir old; touch old/a; git config -f .gitmodules submodule.old.path old", "echo '[broken' >.gitmodules"} {
		expect.NoError(t, runOf(t, script).fails("touch new"))
	}
}
