package code

import (
	"encoding/json"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
	"syscall"
	"time"

	"example.com/rostrum/internal/base/jsonv"
)

// Taking over in init needs nothing of main, so it works in any program.
func init() {
	if len(os.Args) == 1 && os.Args[0] == processName {
		serve()
	}
}

// child is the script's end of its process.
type child struct {
	sending sync.Mutex
	answers chan answer
}

// serve runs one script, and never returns.
func serve() {
	// A service manager signals every process of an executor that is to drain.
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT)
	c, in := &child{answers: make(chan answer)}, json.NewDecoder(os.Stdin)
	var script job
	if in.Decode(&script) != nil {
		os.Exit(1)
	}
	go func() {
		// The kernel ends this input however the executor dies.
		for a := (answer{}); in.Decode(&a) == nil; {
			c.answers <- a
		}
		os.Exit(1)
	}()
	limit := int64(script.MemoryMiB) << 20
	debug.SetMemoryLimit(limit)
	debug.SetMaxStack(int(limit))
	// The polling below is exact, but one huge allocation can outrun it. The kernel's cap
	// can't be outrun, but has to leave room for garbage and for the runtime's reservations.
	if err := capMemory(2*limit + 128<<20); err != nil {
		c.end(fmt.Errorf("the script was not run, as its memory can't be limited: %w", err))
	}
	go func() {
		for range time.Tick(5 * time.Millisecond) {
			if holdsMoreThan(limit) {
				c.end(outOfMemory(script.MemoryMiB))
			}
		}
	}()
	c.end(c.interpret(script))
}

func holdsMoreThan(limit int64) bool {
	over := func() bool {
		used := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
		metrics.Read(used)
		return used[0].Value.Uint64()+used[1].Value.Uint64() > uint64(limit)
	}
	if !over() {
		return false
	}
	runtime.GC() // garbage is not the script's fault
	return over()
}

func (c *child) send(e event) {
	line, err := jsonv.Marshal(e) // which leaves < > & as they are, for the log
	if err == nil {
		c.sending.Lock()
		_, err = fmt.Printf("\n%s%s\n", processName, line)
		c.sending.Unlock()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// end reports how the script ended, and exits.
func (c *child) end(failure error) {
	if failure == nil {
		c.send(event{Done: true})
	} else {
		c.send(event{Failure: failure.Error()})
	}
	os.Exit(0)
}
