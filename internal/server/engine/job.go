package engine

import (
	"errors"
	"slices"
	"time"

	"example.com/rostrum/internal/base/cost"
)

// jobLimit bounds all that is evaluated for one move. Each expression and each check has a lower limit of its own.
const jobLimit = 300_000_000

var errTooCostly = errors.New("its expressions together went past the cost limit; do this work in a step")

// errPostponed says that a result is not there yet. Whoever gets it emits nothing, and is called again later.
var errPostponed = errors.New("postponed")

// Job is an evaluation that is too costly to do while other inputs wait. The
// driver calls Do, while it goes on using the engine, and then Engine.Finish.
type Job struct {
	run      *Run
	evaluate func(*cost.Meter) (any, error)

	result any
	err    error
	fault  any  // a panic, which sets the run aside
	done   bool // set by Finish. Until then the three above belong to Do
}

// Do works out the result. Of the engine it uses only the Blobs.
func (j *Job) Do() {
	defer func() { j.fault = recover() }()
	if _, finished := cost.Try(jobLimit, func(m *cost.Meter) { j.result, j.err = j.evaluate(m) }); !finished {
		j.err = errTooCostly
	}
}

// Jobs returns those that are new. A tree of runs has one at a time.
func (e *Engine) Jobs() []*Job {
	jobs := e.jobs
	e.jobs = nil
	return jobs
}

// Finish takes a job that is done, and carries on with the run that asked for it.
func (e *Engine) Finish(now time.Time, j *Job) {
	s := e.shareOf(j.run)
	e.now, j.done, s.job = now, true, nil
	// It goes first, so that results are used as they come and don't pile up.
	if i := slices.Index(s.postponed, j.run); i > 0 {
		copy(s.postponed[1:], s.postponed[:i])
		s.postponed[0] = j.run
	}
	e.carryOn(s)
}

// purpose tells apart the evaluations that one move of a task may need.
type purpose uint8

const (
	forCondition purpose = iota
	forItems
	forFingerprint
	forQuestion
	forChild
	forGrant
	forOutput
	forKey
	forSleep
)

// jobs keeps results until the move that needs them is made.
type jobs map[purpose]*Job

// compute returns f's result, or errPostponed. It gives f a part of the share, and if that is not
// enough, leaves it to a Job. So f must change nothing, and read only what can no longer change.
func compute[T any](d *decision, kept *jobs, why purpose, f func(*cost.Meter) (T, error)) (result T, err error) {
	if j := (*kept)[why]; j != nil && j.done {
		if j.fault != nil {
			panic(j.fault)
		}
		result, _ = j.result.(T)
		return result, j.err
	}
	e, s := d.engine, d.share
	account := &s.used
	if why == forGrant {
		account = &s.granting
	}
	if (*kept)[why] == nil && (why != forGrant || s.granting < e.batchShare()) {
		used, finished := cost.Try(e.batchShare()*2/5, func(m *cost.Meter) { result, err = f(m) })
		*account += used
		if finished {
			return result, err
		}
		if s.job == nil {
			s.job = &Job{run: d.Run, evaluate: func(m *cost.Meter) (any, error) { return f(m) }}
			e.jobs = append(e.jobs, s.job)
			if *kept == nil {
				*kept = jobs{}
			}
			(*kept)[why] = s.job
		}
	}
	d.postpone()
	return result, errPostponed
}

// failed reports whether err ends a move. Unless that is only postponed, it fails the task too.
func (d *decision) failed(t *task, prefix string, err error) bool {
	if err != nil && !errors.Is(err, errPostponed) {
		d.failTask(t, prefix+err.Error())
	}
	return err != nil
}
