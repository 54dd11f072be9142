//go:build race

package sim_test

// The race detector is slow, and has little to find on one thread.
const defaultSeeds = 20
