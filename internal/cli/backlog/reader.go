package backlog

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"example.com/rostrum/dag"
	"example.com/rostrum/internal/base/document"
)

const maxID = 200

// reader reads the parts that the formats share, and checks how tasks refer to each other.
type reader struct{ *document.Reader }

func isList(n *document.Node) bool { return n != nil && n.Kind == document.List }

// otherWordsForDependencies are in lower case, with no _ or -.
var otherWordsForDependencies = []string{"dependson", "depends", "deps", "needs", "blockedby"}

// object reports whether n is a map. Both tools add keys freely, so an unknown
// one is a fault only if it seems meant for a known one that is absent: ignoring
// that would silently lose a dependency or a criterion.
func (r reader) object(n *document.Node, name string, known ...string) bool {
	if n.Kind != document.Map {
		r.Fault(n, "%s must be an object, not %s", name, document.Describe(n))
		return false
	}
	absent := slices.DeleteFunc(slices.Clone(known), func(key string) bool { return n.Get(key) != nil })
	for key := range n.Pairs() {
		if slices.Contains(known, key.Text) {
			continue
		}
		word := strings.NewReplacer("_", "", "-", "").Replace(strings.ToLower(key.Text))
		if slices.Contains(otherWordsForDependencies, word) {
			word = "dependencies"
		}
		if advice := document.Suggest(word, absent); advice != "" {
			r.Fault(key, "unknown key %s in %s%s", document.Quote(key.Text), name, advice)
		}
	}
	return true
}

// objects returns the entries of a list that are maps.
func (r reader) objects(list *document.Node, listName, name string, known ...string) []*document.Node {
	if !list.Unset() && !isList(list) {
		r.Fault(list, "%s must be a list, not %s", listName, document.Describe(list))
		return nil
	}
	var found []*document.Node
	entries := document.OneOrMore(list)
	for i := range entries {
		if r.object(&entries[i], name, known...) {
			found = append(found, &entries[i])
		}
	}
	return found
}

// text drops the blank lines and space around a value, but not its first line's indent.
func (r reader) text(owner *document.Node, key string) string {
	n := owner.Get(key)
	if n.Unset() {
		return ""
	}
	if n.Kind >= document.List {
		return strings.Join(r.lines(owner, key), "\n")
	}
	return trim(n.Text)
}

func trim(text string) string {
	return strings.TrimLeft(strings.TrimRightFunc(text, unicode.IsSpace), "\r\n")
}

func (r reader) lines(owner *document.Node, key string) []string {
	var lines []string
	for _, n := range document.OneOrMore(owner.Get(key)) {
		if n.Kind >= document.List {
			r.Fault(&n, "%s must be text or a list of texts, but has %s", key, document.Describe(&n))
		} else if line := trim(n.Text); line != "" && !n.Unset() {
			lines = append(lines, line)
		}
	}
	return lines
}

// idOf gives 7, 7.0 and "7" the same id. It is "" for what can't be one.
func idOf(n *document.Node) string {
	if n.Unset() || n.Kind >= document.List {
		return ""
	}
	if n.Kind == document.Number {
		return strings.TrimSuffix(n.Text, ".0")
	}
	return strings.TrimSpace(n.Text)
}

// id reads the id of what is to be a step or a review, and the node to blame for it.
func (r reader) id(owner *document.Node, kind string) (string, *document.Node) {
	n := owner.Get("id")
	id := idOf(n)
	unfit := func(c rune) bool { return c == '[' || c == ']' || !isVisible(c) }
	switch {
	case id == "":
		r.Fault(owner, "this %s needs an id, as text or a number", kind)
		return "", owner
	case n.CurlyQuoted():
		r.Exact(n, "id")
	case utf8.RuneCountInString(id) > maxID || strings.ContainsFunc(id, unfit):
		r.Fault(n, "the id %s can't be used in a plan, where an id is at most %d printable characters, without [ or ]", document.Quote(id), maxID)
	}
	return id, n
}

// isVisible counts the joiners, with which some scripts and emoji are spelled.
func isVisible(c rune) bool { return unicode.IsGraphic(c) || c == '\u200c' || c == '\u200d' }

// link turns dependencies into needs, with a fault for every duplicate, bad reference and cycle.
func (r reader) link(b *backlog) {
	r.Subject = document.Subject{}
	ids, index := make([]string, len(b.tasks)), map[string]int{}
	for i, t := range b.tasks {
		if first, taken := index[t.id]; taken {
			r.Fault(t.at, "duplicate id %s, already used on line %d", document.Quote(t.id), b.tasks[first].at.Line())
		} else if t.id != "" {
			ids[i], index[t.id] = t.id, i
		}
	}
	needs := make([][]int, len(b.tasks))
	for i, t := range b.tasks {
		seen := map[int]bool{}
		for _, n := range t.dependencies {
			id := idOf(&n)
			need, isStep := index[id]
			if whole, isPart := b.subtaskOf[id]; isPart && !isStep {
				if whole == t.id {
					continue
				}
				need, isStep = index[whole]
			}
			switch {
			case id == "":
				r.Fault(&n, "a dependency of %s must be an id, not %s", document.Quote(t.id), document.Describe(&n))
			case !isStep && !b.finished[id]:
				r.Fault(&n, "%s depends on %s, but no task has that id%s", document.Quote(t.id), document.Quote(id), r.advise(id, ids))
			case isStep && !seen[need]:
				seen[need] = true
				t.needs, needs[i] = append(t.needs, ids[need]), append(needs[i], need)
			}
		}
	}
	r.cycles(b.tasks, needs)
}

// advise suggests nothing for a number, which is always close to some other.
func (r reader) advise(id string, ids []string) string {
	if document.HasCurly(id) {
		return "; " + document.CurlyAdvice
	}
	if strings.Contains(id, ",") {
		return "; write several as a list, such as [1, 2]"
	}
	if !strings.ContainsFunc(id, unicode.IsLetter) {
		return ""
	}
	return r.Suggest(id, ids)
}

// cycles finds cycles that share a task too, by cutting those it has reported
// and looking again. The rounds are bounded, as each takes the whole graph.
func (r reader) cycles(tasks []*task, needs [][]int) {
	const rounds = 50
	for range rounds {
		_, err := dag.New(needs)
		found, ok := errors.AsType[*dag.CycleError](err)
		if !ok {
			return
		}
		for _, cycle := range found.Cycles {
			var names []string
			for _, i := range cycle {
				names = append(names, document.Quote(tasks[i].id))
			}
			first, last := cycle[0], cycle[len(cycle)-1]
			r.Fault(tasks[first].at, "dependency cycle: %s needs %s; remove one of these links", strings.Join(names, " needs "), names[0])
			needs[last] = slices.DeleteFunc(needs[last], func(need int) bool { return need == first })
		}
	}
}
