package show

import (
	"cmp"
	"strings"

	"example.com/rostrum/runs"
)

// Title falls back on the name, for a server of an earlier release.
func Title(run *runs.Run) string { return cmp.Or(run.Title, run.Name) }

// Labels writes each as K=V.
func Labels(labels map[string]string) string { return strings.Join(runs.LabelTexts(labels), ", ") }
