package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"example.com/rostrum/internal/base/document"
)

// dottedName is compiled only when needed, because that takes milliseconds.
var dottedName = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\b(steps|inputs)\.([\pL\pN_.:/-]{1,200})`) })

// likelyCause explains mistakes whose own faults would mislead: to CEL,
// steps.my-step is a subtraction.
func (c *typeChecker) likelyCause(source string) string {
	for _, match := range dottedName().FindAllStringSubmatch(source, 10) {
		for name := match[2]; name != ""; name = name[:max(0, strings.LastIndexByte(name, '.'))] {
			_, exists := c.plan.index[name]
			if match[1] == "inputs" {
				_, exists = c.plan.Inputs[name]
			}
			_, rest := cutName(name)
			if exists && (rest != "" || slices.Contains([]string{"in", "true", "false", "null"}, name)) {
				return fmt.Sprintf("%s can't follow a dot; write %s[%q]", name, match[1], name)
			}
		}
	}
	if document.HasCurly(source) {
		if _, err := parseCEL(source); err != nil {
			return document.CurlyAdvice
		}
	}
	return ""
}

var (
	celString = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'`)

	// foreignSpellings are what other tools' expressions have, with the way to say it here.
	foreignSpellings = []struct {
		pattern *regexp.Regexp
		advice  string
	}{
		{regexp.MustCompile(`[^=!<>]=[^=]|===`), "compare with =="},
		{regexp.MustCompile(`(?i)\s(and|or)\s|(^|[\s(])not\s`), "write and, or and not as &&, || and !"},
		{regexp.MustCompile(`(^|[^.\w])(True|False|None|nil)\b`), "write true, false and null"},
		{regexp.MustCompile(`\b(len|length)\(|\.length\b`), "a length is size(x)"},
		{regexp.MustCompile(`(^|[^.\w])(needs|jobs|tasks)\.`), "another step's output is steps.ID.output"},
		{regexp.MustCompile(`(^|[^.\w])(env|secrets)\.`), "a script reads the executor's variables itself, as $NAME"},
		{regexp.MustCompile(`(^|[^.\w])matrix\.`), "the current item of for_each is item"},
		{regexp.MustCompile(`\b(always|failure|success)\(\)`), "use always: true on the step, and test steps.ID.status"},
		{regexp.MustCompile(`(?i)\b(to|from)_?json\(`), "values become JSON in text by themselves, and an output with a schema is already parsed"},
		{regexp.MustCompile(`\.\w+-\pL`), `write a field with a hyphen in its name as x["my-field"]`},
	}
)

// adviseSpelling is only a guess, so it is added to an expression's first fault and doesn't replace it.
func adviseSpelling(source string) string {
	code := celString.ReplaceAllString(document.Shorten(source, 1000), `""`)
	for _, foreign := range foreignSpellings {
		if foreign.pattern.MatchString(code) {
			return foreign.advice
		}
	}
	return ""
}
