package codingcli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/taskstate"
	"example.com/rostrum/ledger"
)

// call is what the program has been seen to spend.
func (s *session) call(ctx context.Context) *bus.ModelCall {
	usage := s.transcript.used()
	if err := usage.Check(); err != nil {
		s.task.Logf("[the usage that %s reported is ignored: %v]", s.name, err)
		usage = unpriced(0, 0)
	}
	// A program that was cut short may have spent anything.
	usage.Unpriced = usage.Unpriced || !s.transcript.ended && ctx.Err() != nil
	return &bus.ModelCall{Name: cmp.Or(s.transcript.model, s.name), Usage: usage}
}

func (s *session) reason() string {
	return document.Shorten(cmp.Or(s.transcript.reason, s.lastErr(), s.lastOut, "it gave no reason"), reasonBytes)
}

// failure is nil if the program gave a result. Its exit status then counts only
// if the preset knows that status: it may be from being stopped.
func (s *session) failure(state *os.ProcessState) error {
	if s.stdout.overflowed {
		return executor.Permanent(fmt.Errorf("what %s printed is %w", s.name, jsonv.ErrTooLarge))
	}
	what := "failed"
	exit, named := s.preset.Exits[state.ExitCode()]
	switch {
	case named:
		what = fmt.Sprintf("failed (%s: %s)", state, exit.Meaning)
	case !s.transcript.ended:
		what = fmt.Sprintf("ended without a result (%s)", state)
	case !s.transcript.failed:
		return nil
	}
	err := fmt.Errorf("%s %s: %s", s.name, what, s.reason())
	if exit.Permanent {
		return executor.Permanent(err)
	}
	return err
}

// suspension returns an error that has the task start again later, if what stopped the program is no
// failure of the task's. budgeted says that the program's limit on dollars was its share.
func (s *session) suspension(usage ledger.Usage, budgeted bool) (kept checkpoint, err error) {
	t, used := s.transcript, usage.Amount()
	outOfDollars := budgeted && t.overBudget
	switch {
	case s.stdout.overflowed:
		return kept, nil
	case t.refusal == unpaid:
		err = executor.Pause(fmt.Sprintf("%s can't go on until its account is paid for: %s", s.name, s.reason()))
	case t.refusal == unavailable, t.refusal == unreachable && s.answered.Load():
		wait := t.wait(time.Now())
		kept.BrokeOff = wait == 0 && usage.OutputTokens > 0
		if kept.BrokeOff && timesBrokenOff(s.task.Checkpoints) >= mostBreaks {
			return kept, nil
		}
		err = executor.Defer(s.name+": "+s.reason(), wait)
	case outOfDollars && used.USD < s.share.USD/2:
		// Next to nothing has been taken off what is left, so another start on as much would end the same way.
		kept.TooSmall.USD, err = s.share.USD, taskstate.Crowded{Reason: fmt.Sprintf("%s can't work within its share of $%.4f", s.name, s.share.USD)}
	case outOfDollars:
		kept = ranOut(s.task.Checkpoints, used, ledger.Amount{USD: s.share.USD})
		err = taskstate.Crowded{Reason: fmt.Sprintf("%s used up its share of $%.4f", s.name, s.share.USD)}
	case s.outOfTokens:
		kept = ranOut(s.task.Checkpoints, used, ledger.Amount{Tokens: s.share.Tokens})
		err = taskstate.Crowded{Reason: fmt.Sprintf("%s used up its share of %d tokens", s.name, s.share.Tokens)}
	default:
		return kept, nil
	}
	// The next start knows nothing of this one, and may do again what its tools have done.
	if t.usedTools {
		err = taskstate.Midway(err)
	}
	return kept, err
}
