package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/internal/private"
	"example.com/rostrum/agent/internal/toolargs"
	"example.com/rostrum/internal/base/awake"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/taskstate"
)

const (
	defaultSkills = ".agents/skills"
	maxSkills     = 200
	// maxSkillFiles is how many of a skill's other files are named with its body.
	maxSkillFiles = 100
)

// Skills returns the capability with the tool skill. A skill is a folder with a
// SKILL.md, in one of the given folders or in .agents/skills; of two with one
// name, the first is used. A relative folder lies in the working directory.
// A skill that can't be used is left out, with a line in the log. A reviewer has
// those of the run's base or, with no workspace, none that has changed since the run began.
func Skills(c Config, folders ...string) agent.Capability {
	return func(ctx context.Context, s *agent.Session) (agent.Kit, error) {
		folders := append(slices.Clone(folders), defaultSkills)
		for i, folder := range folders {
			// The work under review can change any element of a path inside the working directory, so all must be checked.
			if rel, err := filepath.Rel(s.Dir(), folder); taskstate.ForReview(private.Of(s).Task.Task) && err == nil && filepath.IsLocal(rel) {
				folder = rel
			}
			folders[i] = path.Clean(folder)
		}
		from, err := c.instructionSource(ctx, s, folders...)
		if err != nil {
			return agent.Kit{}, err
		}
		found := &skillSet{skills: map[string]skill{}, leftOut: map[string]error{}, logf: s.Logf}
		for _, folder := range folders {
			err := found.scan(from, folder)
			if err != nil && (folder != defaultSkills || !errors.Is(err, fs.ErrNotExist)) {
				s.Logf("[the skills in %s are left out: %v]", folder, err)
			}
		}
		return agent.Kit{Instructions: found.catalogue(), Tools: []agent.Tool{{
			Name: "skill", Repeatable: true, Run: toolargs.Decode(found.run),
			Description: "Load the instructions of a skill that is listed under <skills>, or read one of its files.",
			Schema: object(`"name"`, `"name":{"type":"string"},
				"file":{"type":"string","description":"A file to read instead, by its path in the skill's folder"},
				"offset":{"type":"integer","minimum":0,"description":"The file's first line to read, counting from 1"},
				"skip":{"type":"integer","minimum":0,"description":"Bytes to pass over in that line, if it is longer than a page"}`),
		}}}, nil
	}
}

// skillSet has the skills of one attempt, by name.
type skillSet struct {
	skills map[string]skill
	// leftOut says, by the name of its folder, why a skill can't be used.
	leftOut map[string]error
	logf    func(string, ...any)
}

type skill struct {
	skillFile
	// Each use opens the folder again from root, so that a link which has replaced it can't lead outside.
	root   directory
	folder string
}

// enter opens a folder of d as a tree of its own.
func (d directory) enter(folder string) (*tree, error) {
	t, err := d.open()
	if err != nil {
		return nil, err
	}
	defer func() { _ = t.root.Close() }()
	name, err := t.resolve(folder, false)
	if err != nil {
		return nil, err
	}
	inner := *t
	inner.dir, inner.resolved = path.Join(t.dir, name), path.Join(t.resolved, name)
	// The dot makes anything but a folder an error, where opening a FIFO would wait for ever.
	if inner.root, err = t.root.OpenRoot(name + "/."); err != nil {
		return nil, err
	}
	return &inner, nil
}

func (set *skillSet) scan(root directory, folder string) error {
	if path.IsAbs(folder) {
		root.dir, folder = folder, "."
	}
	t, err := root.enter(folder)
	if err != nil {
		return err
	}
	defer func() { _ = t.root.Close() }()
	entries, err := fs.ReadDir(t.root.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		if len(set.skills) == maxSkills {
			set.logf("[skills from %q on are left out: a role has %d at most]", path.Join(t.dir, entry.Name()), maxSkills)
			break
		}
		file, err := root.readSkill(path.Join(folder, entry.Name()))
		if errors.Is(err, errOutside) {
			err = errors.New("a link leads out of where it may be read: put a copy in the link's place")
		} else if _, taken := set.skills[file.name]; taken && err == nil {
			err = fmt.Errorf("an earlier skill is named %s", file.name)
		}
		if err != nil {
			set.logf("[the skill in %q is left out: %v]", path.Join(t.dir, entry.Name()), err)
			set.leftOut[entry.Name()] = err
			continue
		}
		set.skills[file.name] = skill{file, root, path.Join(folder, entry.Name())}
	}
	return nil
}

func (d directory) readSkill(folder string) (skillFile, error) {
	own, err := d.enter(folder)
	if err != nil {
		return skillFile{}, err
	}
	defer func() { _ = own.root.Close() }()
	if _, err := own.root.Lstat(skillFileName); errors.Is(err, fs.ErrNotExist) {
		return skillFile{}, errors.New("it has no " + skillFileName)
	}
	if err := own.checkAllUnchanged(); err != nil {
		return skillFile{}, err
	}
	text, more, err := own.text(skillFileName, skillBytes)
	if err != nil {
		return skillFile{}, err
	}
	if more {
		return skillFile{}, fmt.Errorf("%s is larger than %d KiB: move its details to other files", skillFileName, skillBytes>>10)
	}
	// The mask comes before the description is cut.
	return parseSkill(path.Base(folder), text, d.mask)
}

func (set *skillSet) names() []string { return slices.Sorted(maps.Keys(set.skills)) }

func (set *skillSet) catalogue() string {
	if len(set.skills) == 0 {
		return ""
	}
	var text strings.Builder
	text.WriteString("<skills>\nWhen one of these fits your task, load it with the tool skill, and follow it.\n")
	for _, name := range set.names() {
		fmt.Fprintf(&text, "- %s: %s\n", name, set.skills[name].description)
	}
	return text.String() + "</skills>"
}

// find also knows a skill by its folder's name, which is what a task or a listing of files may show.
func (set *skillSet) find(name string) (skill, error) {
	if found, ok := set.skills[name]; ok {
		return found, nil
	}
	names := set.names()
	if i := slices.IndexFunc(names, func(n string) bool { return path.Base(set.skills[n].folder) == name }); i >= 0 {
		return set.skills[names[i]], nil
	}
	others := "there are no skills here"
	if len(names) > 0 {
		others = "the skills are " + strings.Join(names, ", ")
	}
	if reason := set.leftOut[name]; reason != nil {
		return skill{}, fmt.Errorf("the skill %s can't be used (%w): %s", document.Quote(name), reason, others)
	}
	return skill{}, fmt.Errorf("there is no skill %s: %s", document.Quote(name), others)
}

type skillArgs = struct {
	Name, File   string
	Offset, Skip int
}

func (set *skillSet) run(ctx context.Context, args skillArgs) (string, error) {
	chosen, err := set.find(args.Name)
	if err != nil {
		return "", err
	}
	t, err := chosen.root.enter(chosen.folder)
	if err != nil {
		return "", err
	}
	defer func() { _ = t.root.Close() }()
	ctx, cancel := awake.WithTimeoutCause(ctx, callTimeout, errTimedOut)
	defer cancel()
	if args.File == "" {
		return chosen.body + t.otherFiles(ctx), nil
	}
	text, err := t.read(ctx, readArgs{Path: args.File, Offset: args.Offset, Skip: args.Skip})
	if errors.Is(err, errOutside) {
		return "", fmt.Errorf("%s leads out of the skill's folder: only files inside it can be read", args.File)
	} else if _, missing := t.root.Lstat(args.File); err != nil && os.IsNotExist(missing) {
		return "", fmt.Errorf("the skill has no file %s%s", args.File, t.otherFiles(ctx))
	}
	return text, err
}

// otherFiles names what a skill has besides its SKILL.md, as far as that can be listed.
func (t *tree) otherFiles(ctx context.Context) string {
	var names []string
	_ = fs.WalkDir(t.root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || len(names) == maxSkillFiles || ctx.Err() != nil {
			return fs.SkipAll
		}
		info, _ := entry.Info() // nil stands for one that has gone
		switch hidden := name != "." && (strings.HasPrefix(entry.Name(), ".") || t.hides(name, info)); {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && entry.Type().IsRegular() && name != skillFileName:
			names = append(names, name)
		}
		return nil
	})
	if len(names) == 0 {
		return ""
	}
	return fmt.Sprintf("\n\n[The skill's folder is %s. The argument file reads its other files: %s]", t.dir, strings.Join(names, ", "))
}
