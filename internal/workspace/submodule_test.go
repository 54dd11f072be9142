package workspace

import (
	"testing"

	"example.com/rostrum/bus"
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
	r.mustBranch(dir, r.step("a", "touch new lib/built.o"))
	equal(t, "changed", sh(t, dir, allChanged), "new")

	moved := sh(t, dir, "git branch -qD result; cd lib; git commit -qam Later; git rev-parse HEAD")
	startRun(t, dir).mustBranch(dir)
	equal(t, "a submodule at another commit", sh(t, dir, allChanged+"; git rev-parse result:lib"), "lib\n"+moved)
}

func TestAChangeInASubmoduleFailsTheAttempt(t *testing.T) {
	t.Parallel()
	dir := usersFolder(t, withSubmodules)
	r := startRun(t, dir)
	r.cache = newCache(t)
	const init = submodule + "update --init --recursive idle; "
	for script, want := range map[string]string{
		"echo x >lib/code": "submodule lib, such as lib/code,", "touch lib/new": "submodule lib, such as lib/new,", "rm lib/code": "submodule lib,",
		"chmod +x lib/inner/code": "submodule lib, such as lib/inner/code,",
		"mv lib other":            "submodule lib is gone", "mkdir idle/d; touch idle/d/new": "submodule idle, such as idle/d/new,",
		init + "echo x >idle/code": "submodule idle,", init + "touch idle/inner/new": "submodule idle, such as idle/inner/new,",
		"git init -q idle; touch idle/a":          "submodule idle,",
		submodule + "add " + dir + "/../inner v2": "submodule v2 was added", "git mv idle other": "submodule other was added",
	} {
		says(t, r.fails(script), false, want)
	}
	check(t, r.fails(init+"cat idle/inner/code; touch idle/built.o"))

	c := r.clone("a", "Work", bus.Workspace{})
	equal(t, "the notice", c.Notice(), "\n\nThese folders are git submodules. Read them, but leave their files as they are, or this step fails: lib, lib/inner")
	sh(t, c.Dir(), "touch idle/new")
	_, err := c.Save(t.Context())
	says(t, err, false, "submodule idle,")

	r = &run{t: t, url: dir, base: sh(t, dir, "git rev-parse HEAD"), bundles: map[string][]byte{}}
	says(t, r.fails("touch lib/new"), false, "submodule lib,")
	check(t, r.fails(submodule+"update --init; cat lib/code"))
}

func TestAFaultyListOfSubmodulesIsNotTheStepsFault(t *testing.T) {
	t.Parallel()
	for _, script := range []string{"mkdir old; touch old/a; git config -f .gitmodules submodule.old.path old", "echo '[broken' >.gitmodules"} {
		check(t, runOf(t, script).fails("touch new"))
	}
}
