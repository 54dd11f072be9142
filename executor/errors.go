package executor

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"example.com/rostrum/bus"
	"example.com/rostrum/bus/wire"
)

// Permanent marks an error as one that another attempt would meet too. The
// step fails at once, whatever retries it has left. Permanent(nil) is nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// RetryAfter replaces the step's backoff with delay, for this failure only. It
// still spends a retry. RetryAfter(nil, delay) is nil.
func RetryAfter(err error, delay time.Duration) error {
	if err == nil {
		return nil
	}
	return retryAfterError{err, delay}
}

// Ask returns an error that ends the attempt and puts a question to a
// person. No slot is held meanwhile. After the answer the handler starts
// again, perhaps on another executor, and finds it in the task's Answers.
func Ask(question string) error { return questionError{text: question} }

// AskApproval is Ask for something that only a person may approve or reject. The
// answer is true or false. Approvals don't count against questions.max.
func AskApproval(text string) error { return questionError{text: text, approval: true} }

// Delegate returns an error that ends the attempt and hands subtasks to the
// fleet, as a child run. No slot is held meanwhile. When all have ended the
// handler starts again, and finds their results last in the task's Delegations.
func Delegate(subtasks ...bus.Subtask) error { return delegation(subtasks) }

// Pause returns an error that ends the attempt, with no failure, and pauses its
// run for the reason given. The handler starts again after the resume.
func Pause(reason string) error { return pauseError(cmp.Or(reason, "a handler asked for it")) }

// Suspends reports whether err ends an attempt that is to be carried on later:
// whether it is from Ask, AskApproval, Delegate, Pause, Yield, or Permit at a limit or a pause.
func Suspends(err error) bool {
	_, ok := errors.AsType[suspension](err)
	return ok
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

type retryAfterError struct {
	error
	delay time.Duration
}

func (e retryAfterError) Unwrap() error { return e.error }

// suspension is an end of an attempt that is neither success nor failure.
type suspension interface {
	error
	describe(*wire.Report)
}

type questionError struct {
	text     string
	approval bool
}

func (q questionError) Error() string { return "question: " + q.text }

func (q questionError) describe(r *wire.Report) {
	r.Outcome, r.Question, r.Approval = wire.Asked, q.text, q.approval
}

type delegation []bus.Subtask

func (d delegation) Error() string { return fmt.Sprintf("delegation of %d subtasks", len(d)) }

func (d delegation) describe(r *wire.Report) { r.Outcome, r.Subtasks = wire.Delegated, d }

// pauseError is empty if the attempt only steps aside: its run is paused already, or its executor is draining.
type pauseError string

func (p pauseError) Error() string {
	return "paused: " + cmp.Or(string(p), "it will carry on from its checkpoint")
}

func (p pauseError) describe(r *wire.Report) { r.Outcome, r.Error = wire.Suspended, string(p) }
