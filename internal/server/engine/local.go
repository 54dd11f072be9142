package engine

import (
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/bus/wire"
)

// A local run is tied to the process that does it. Only that process's executor gets its tasks, from
// queues of its own, since another's role of the same name may be something else. Its claims have no
// lease: they last as long as the process, even while that is suspended.

// Interrupted is the reason for the pause of a local run whose process has stopped.
const Interrupted = "its local run was interrupted"

// Local returns the executor of the living process that does a root run, or "" if none does.
func (e *Engine) Local(root string) string { return e.cfg.Locals[root] }

func (e *Engine) local(r *Run) string { return e.Local(r.Root()) }

// SetLocals replaces Config.Locals. A run whose process has gone is treated as at a takeover.
func (e *Engine) SetLocals(now time.Time, locals map[string]string) {
	if maps.Equal(locals, e.cfg.Locals) {
		return
	}
	before := e.cfg.Locals
	e.cfg.Locals = locals
	var changed []*Run
	for _, roots := range []map[string]string{before, locals} {
		for root := range roots {
			if r := e.runs[root]; r != nil && before[root] != locals[root] && !slices.Contains(changed, r) {
				changed = append(changed, r)
			}
		}
	}
	slices.SortFunc(changed, older)
	for _, root := range changed {
		for _, r := range e.Tree(root) {
			if !r.status.Ended() {
				e.act(r, now, takeOver)
			}
		}
	}
}

// deadLocal returns the executor of the process that the run is tied to, if that has stopped.
func (d *decision) deadLocal() string {
	if d.local == d.engine.local(d.Run) {
		return ""
	}
	return d.local
}

// queueOf names the queue of a role, for the executor of a local run or, if that is "", for the fleet.
// The scheduler and the bus know a role only by this name.
func queueOf(role, local string) string {
	if local == "" {
		return role
	}
	return role + "@" + local
}

// RoleOf returns the role whose tasks a queue holds.
func RoleOf(queue string) string {
	role, _, _ := strings.Cut(queue, "@")
	return role
}

// Queued returns an executor as the scheduler knows it: with the queue that it draws from in place of its role.
func (e *Engine) Queued(from wire.Sender) wire.Sender {
	if e.isLocal(from.Executor) {
		from.Role = queueOf(from.Role, from.Executor)
	}
	return from
}

// isLocal reports whether an executor is that of a living process which does a local run.
func (e *Engine) isLocal(executor string) bool {
	for _, local := range e.cfg.Locals {
		if local == executor {
			return true
		}
	}
	return false
}

func (e *Engine) queue(t *task) string { return queueOf(t.role(), e.local(t.row.run)) }

// nudges returns the scheduler's, with the roles by which the bus knows their executors.
func (e *Engine) nudges() []wire.Sender {
	nudges := e.scheduler.Nudges()
	for i := range nudges {
		nudges[i].Role = RoleOf(nudges[i].Role)
	}
	return nudges
}
