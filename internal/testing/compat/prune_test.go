package compat

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"example.com/rostrum/ledger"
)

func TestStoredRunIsErasedByAPrune(t *testing.T) {
	eachSample(t, func(s *sample) {
		run := s.id("finished")
		lines := slices.Collect(strings.Lines(s.Do(0, "ledger", run, "--json").Stdout()))
		holders := func() (found []string) {
			for name, content := range readFolder(s.Data) {
				if slices.ContainsFunc(lines, func(line string) bool { return bytes.Contains(content, []byte(strings.TrimSpace(line))) }) {
					found = append(found, name)
				}
			}
			return found
		}
		if len(holders()) == 0 {
			s.t.Fatal("the run's lines can't be seen in the files")
		}
		gone := strings.Fields(s.Do(0, "prune", run).Stdout())
		if found := holders(); len(found) > 0 {
			s.t.Errorf("its lines are still in %v", found)
		}
		s.Do(0, "verify", ledger.System)
		for _, other := range s.Runs {
			if !slices.Contains(gone, other.ID) {
				s.Do(0, "verify", other.ID)
			}
		}
	})
}
