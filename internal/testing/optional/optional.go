// Package optional is for tests that need more than Go, make, git and a shell, or more time than `make test` has.
package optional

import (
	"fmt"
	"os"
	"testing"
)

// Need skips the test if lack is not nil, and has `make test` name it. Under CI,
// which must skip nothing, the test fails instead.
func Need(t testing.TB, what string, lack error) {
	t.Helper()
	if lack == nil {
		return
	}
	why := fmt.Sprintf("%s needs %s: %v", t.Name(), what, lack)
	if os.Getenv("CI") != "" {
		t.Fatal(why)
	}
	if list, err := os.OpenFile(os.Getenv("ROSTRUM_SKIPPED"), os.O_WRONLY|os.O_APPEND, 0); err == nil {
		defer list.Close()
		fmt.Fprintln(list, "skipped:", why)
	}
	t.Skip(why)
}
