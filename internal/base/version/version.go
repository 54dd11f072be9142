// Package version says which build of Rostrum this is.
package version

import (
	"runtime/debug"
	"slices"
)

// stamped is set by scripts/dist, through the linker.
var stamped string

// String is the release's name, or else what the Go toolchain knows of this
// module's version, or "devel".
func String() string {
	if stamped != "" {
		return stamped
	}
	build, ok := debug.ReadBuildInfo()
	if !ok {
		return "devel"
	}
	// In a user's own executor, Rostrum is a dependency.
	for _, m := range slices.Concat(build.Deps, []*debug.Module{&build.Main}) {
		if m.Path == "example.com/rostrum" && m.Version != "" && m.Version != "(devel)" {
			return m.Version
		}
	}
	return "devel"
}
