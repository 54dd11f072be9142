package service

import (
	"runtime"
	"time"

	"example.com/rostrum/internal/server/engine"
)

// newJobSlots leaves a core for commits and calls. There are at least two, so
// that one costly run doesn't hold up the jobs of every other.
func newJobSlots() chan struct{} { return make(chan struct{}, max(2, runtime.GOMAXPROCS(0)-1)) }

// work does a job without the lock. The end of the term doesn't wait for it.
func (s *Service) work(job *engine.Job) {
	select {
	case s.jobSlots <- struct{}{}:
	case <-s.ctx.Done():
		return
	}
	job.Do()
	<-s.jobSlots
	_ = s.doNow(func(now time.Time) { s.core.Engine.Finish(now, job) })
}
