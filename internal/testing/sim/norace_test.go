//go:build !race

package sim_test

const defaultSeeds = enoughSeeds
