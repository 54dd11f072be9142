//go:build chaos

package chaos

import (
	"flag"
	"math/rand/v2"
	"testing"
	"time"

	"example.com/rostrum/internal/testing/e2e/rig"
)

var (
	seed   = flag.Uint64("seed", 0, "choose the faults and the load with this seed (default: a random one)")
	faults = flag.Int("faults", 200, "go on until there have been this many, and one of every kind")
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestChaos(t *testing.T) {
	if *seed == 0 {
		*seed = uint64(rand.Uint32()) + 1
	}
	t.Logf("seed %d: -seed repeats the order of the faults and of each client's plans, but not their timing", *seed)
	c := startCluster(t)
	l := startLoad(c, *seed)

	began := time.Now()
	s := newInjector(c)
	stopWatching := c.watchWants()
	s.injectAll(*seed, *faults)
	wants := stopWatching()
	healed := time.Now()
	s.report(healed.Sub(began))

	l.finish()
	t.Logf("every run had ended %.1f s after the last fault was mended", time.Since(healed).Seconds())
	c.awaitIdle()
	reportStalls(t, auditAll(c, l), wants)
	c.checkAlive()
}
