package runs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"
)

// AddLabel adds one that is written as K=V, and makes the map if it is nil. A key can't have two values.
func AddLabel(labels *map[string]string, text string) error {
	key, value, ok := strings.Cut(text, "=")
	if !ok || key == "" {
		return errors.New("a label is written as K=V, such as team=web")
	}
	if !utf8.ValidString(text) { // JSON would change it in silence
		return errors.New("a label must be UTF-8")
	}
	if earlier, given := (*labels)[key]; given && earlier != value {
		return fmt.Errorf("label %.80q is given twice, and a run has one value for each", key)
	}
	if *labels == nil {
		*labels = map[string]string{}
	}
	(*labels)[key] = value
	return nil
}

// LabelTexts writes each label as K=V, in the order of their keys.
func LabelTexts(labels map[string]string) []string {
	texts := slices.Sorted(maps.Keys(labels))
	for i, key := range texts {
		texts[i] = key + "=" + labels[key]
	}
	return texts
}
