package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets the heap grow by half, or by 32 MiB if that is more, between
// collections. No one GOGC does as well: Go's default costs a small heap about a tenth
// more CPU time, and a higher one lets a large heap waste hundreds of megabytes. GOGC overrides this.
func paceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	const room, smallest = 32 << 20, 4 << 20
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	debug.SetGCPercent(max(50, int(100*room/max(smallest, live[0].Value.Uint64()))))
	// This object is garbage at once, so the next collection calls back.
	runtime.AddCleanup(new(*byte), func(struct{}) { paceCollector() }, struct{}{})
}
