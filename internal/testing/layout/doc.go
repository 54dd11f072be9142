// Package layout has no code. Its tests keep each package in its row of the
// layout, and check all that it links, however indirectly.
package layout
