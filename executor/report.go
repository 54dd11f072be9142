package executor

import (
	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/sleep"
)

// reportBatchBytes is about the size at which a batch of reports is cut.
const reportBatchBytes = 256 << 10

func (w *worker) reportLoop() {
	var batch []*attempt
	for w.fillBatch(&batch, w.toReport) {
		batch = w.send(batch)
	}
	untaken := len(batch)
	w.afterReports(batch, make([]wire.Grant, untaken))
	w.handling.Wait()
	for ; len(w.toReport) > 0; untaken++ {
		w.finish(<-w.toReport)
	}
	if untaken > 0 {
		w.log.Warn("stopping with reports that no orchestrator took; their attempts will count as lost", "reports", untaken)
	}
}

// needsChecking reports whether the orchestrator may take long over a report. A batch is answered
// as a whole, so such a report goes alone, and holds up no other run's.
func needsChecking(task *bus.Task, r wire.Report) bool {
	return r.Outcome == wire.Succeeded && len(task.Schema) > 0 && task.Review == nil || r.Outcome == wire.Delegated
}

func (w *worker) reportAlone(a *attempt) {
	if len(a.report.Output)+len(a.report.Log) >= reportBatchBytes {
		w.large.Lock()
		defer w.large.Unlock()
	}
	for w.life.Err() == nil {
		if len(w.send([]*attempt{a})) == 0 {
			return
		}
	}
	w.afterReports([]*attempt{a}, make([]wire.Grant, 1))
	w.log.Warn("stopping with a report that no orchestrator took; its attempt will count as lost")
}

// send makes one call, and returns the attempts whose reports are still to be taken.
func (w *worker) send(batch []*attempt) []*attempt {
	reply, err := w.conn.Report(w.life, w.reports(batch))
	if err != nil {
		w.log.Debug("report failed", "error", err)
		sleep.For(w.life, resendDelay)
		return batch
	}
	w.afterReports(batch[:len(reply.Grants)], reply.Grants)
	return batch[len(reply.Grants):]
}

// reports returns the reports of the first attempts, at least one. A report that is
// sent again has the same Next, so that a grant is never left without its executor.
func (w *worker) reports(batch []*attempt) wire.ReportBatch {
	w.mu.Lock()
	defer w.mu.Unlock()
	reports, draining := make([]wire.Report, 0, len(batch)), w.ex.takesNothing()
	for size := 0; len(reports) < len(batch) && size < reportBatchBytes; {
		a := batch[len(reports)]
		if a.next == nil && !draining {
			a.next = w.newAttempt(wire.Assignment{Task: wire.TaskID{Run: a.claim.Assignment.Task.Run}})
			a.report.Next = a.next.claim.Nonce
		}
		reports = append(reports, a.report)
		size += len(a.report.Output) + len(a.report.Log)
	}
	return wire.ReportBatch{Reports: reports, Draining: draining}
}

// afterReports ends attempts that have been reported, and begins those that take their slots.
func (w *worker) afterReports(reported []*attempt, grants []wire.Grant) {
	next, answers := make([]*attempt, 0, len(reported)), grants[:0]
	for i, a := range reported {
		if a.next != nil {
			next = append(next, a.next)
			answers = append(answers, grants[i])
		}
	}
	w.finish(reported...)
	w.begin(next, answers)
}
