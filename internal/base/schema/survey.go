package schema

import (
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// The library compiles in quadratic time.
const (
	// maxParts bounds a schema's objects, lists and booleans.
	maxParts = 20_000
	// maxPlaces bounds its $ids, and the places outside $defs that it refers to: for each, the library goes over all its parts.
	maxPlaces = 1000
)

// survey is a first look at a schema, before the library has it.
type survey struct {
	parts, dataParts int
	refersToData     bool
	ids              int
	targets          map[string]bool
	oldDraft         bool // in which $defs is no keyword
	// landmarks are the fragments of the schemas with an $id or a $dynamicAnchor.
	landmarks []string
}

var (
	// dataKeywords hold values, which are compiled only if a reference leads into them.
	dataKeywords = []string{"default", "examples", "const"}
	// namingKeywords hold schemas by names that may be anything.
	namingKeywords = []string{"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)

func surveyOf(doc any) (*survey, error) {
	s := &survey{targets: map[string]bool{}}
	s.walk(doc, nil, &s.parts, false)
	if s.parts > maxParts || s.refersToData && s.parts+s.dataParts > maxParts {
		return nil, fmt.Errorf("it has more objects, lists and booleans than the limit of %d", maxParts)
	}
	places := s.ids
	for target := range s.targets {
		usual := strings.HasPrefix(target, "#/definitions/") || strings.HasPrefix(target, "#/$defs/") && !s.oldDraft
		if !usual || strings.Count(target, "/") > 2 {
			places++
		}
	}
	if places > maxPlaces {
		return nil, fmt.Errorf("it has more $ids and targets of $ref outside $defs than the limit of %d", maxPlaces)
	}
	slices.Sort(s.landmarks)
	return s, nil
}

func (s *survey) walk(v any, path []string, count *int, names bool) {
	switch v := v.(type) {
	case bool:
		*count++
	case []any:
		*count++
		for i, item := range v {
			s.walk(item, append(path, strconv.Itoa(i)), count, false)
		}
	case map[string]any:
		*count++
		for key, member := range v {
			text, isText := member.(string)
			switch {
			case names:
				s.walk(member, append(path, key), count, false)
			case isText:
				s.note(key, text, path, count == &s.parts)
			case slices.Contains(dataKeywords, key):
				s.walk(member, append(path, key), &s.dataParts, false)
			default:
				s.walk(member, append(path, key), count, slices.Contains(namingKeywords, key))
			}
		}
	}
}

func (s *survey) note(keyword, text string, path []string, inSchema bool) {
	switch keyword {
	case "$ref", "$dynamicRef", "$recursiveRef":
		s.targets[text] = true
		pointer, _ := url.PathUnescape(text)
		s.refersToData = s.refersToData || slices.ContainsFunc(strings.Split(pointer, "/"), func(token string) bool { return slices.Contains(dataKeywords, token) })
	case "$schema":
		s.oldDraft = s.oldDraft || strings.Contains(text, "draft-0")
	case "id":
		if inSchema {
			s.ids++
		}
	case "$id", "$dynamicAnchor":
		s.ids++
		if inSchema && !slices.Contains(path, "enum") && s.ids <= maxPlaces {
			var fragment strings.Builder
			for _, token := range path {
				fragment.WriteString("/" + url.PathEscape(pointerEscapes.Replace(token)))
			}
			s.landmarks = append(s.landmarks, "#"+fragment.String())
		}
	}
}
