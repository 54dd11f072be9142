package audit

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// Signal is one that a run has received.
type Signal struct {
	ledger.Event
	// Run and Step name what took it. They are empty while it is kept.
	Run, Step string
}

// Wait is a step's sleep, or its wait for a signal.
type Wait struct {
	// Due is zero for a wait with no timeout.
	Began, Due time.Time
}

func (w *Row) waits() bool { return w.Def.Kind == plan.KindSleep || w.Def.Kind == plan.KindWait }

// beginWait reads step.sleeping or signal.awaited.
func (w *Row) beginWait(e ledger.Event) error {
	again := w.Wait != nil
	w.Wait = &Wait{e.Time, e.Data.Due}
	if e.Type == ledger.StepSleeping {
		return unless(!again && w.Def.Kind == plan.KindSleep && !e.Data.Due.IsZero(), "not the one deadline of a sleep")
	}
	var due time.Time
	if w.Def.Timeout > 0 {
		due = e.Time.Add(time.Duration(w.Def.Timeout))
	}
	return errors.Join(
		unless(!again && w.Def.Wait == e.Data.Name, "not the one wait for the step's signal"),
		unless(e.Data.Due.Sub(due).Abs() < time.Microsecond, "its deadline is not its timeout"),
	)
}

// endWait reads the success or the failure of a step that sleeps or waits.
func (w *Row) endWait(e ledger.Event) error {
	switch {
	case w.Wait == nil:
		return unless(e.Type == ledger.StepFailed, "it never began to wait")
	case e.Type == ledger.StepFailed:
		return unless(w.Def.Wait != "" && !w.Wait.Due.IsZero() && !e.Time.Before(w.Wait.Due), "it fails before any timeout")
	case w.Def.Wait != "":
		return nil // checkSignals sees to it, since the signal may be in another ledger
	}
	return errors.Join(
		unless(!e.Time.Before(w.Wait.Due), "the sleep ends early"),
		unless(digestOf(e.Data.Output) == digestOf(nil), "a sleep has an output"),
	)
}

func (a *Run) receive(e ledger.Event) error {
	repeat := e.Data.Key != "" && slices.ContainsFunc(a.Signals, func(s *Signal) bool { return s.Data.Key == e.Data.Key && s.Data.Name == e.Data.Name })
	a.Signals = append(a.Signals, &Signal{Event: e})
	return errors.Join(unless(e.Data.Signal == len(a.Signals), "it is not the next signal"), unless(!repeat, "a signal with that key has been received"))
}

func (a *Run) takeSignal(e ledger.Event) error {
	if e.Data.Signal < 1 || e.Data.Signal > len(a.Signals) {
		return errors.New("no such signal has been received")
	}
	s := a.Signals[e.Data.Signal-1]
	overtakes := slices.ContainsFunc(a.Signals[:e.Data.Signal-1], func(older *Signal) bool {
		return older.Step == "" && older.Data.Name == s.Data.Name && slices.Equal(older.Data.Fits, s.Data.Fits)
	})
	again := s.Step != ""
	if s.Run, s.Step = e.Data.Child, e.Data.Note; s.Run == "" {
		s.Run = e.Run
	}
	return errors.Join(
		unless(!again, "the signal is taken twice"),
		unless(s.Data.Name == e.Data.Name && s.Step != "", "it doesn't name the signal and the step"),
		unless(!overtakes, "an older signal of the kind is still kept"),
	)
}

// checkSignals requires that signals which were taken and waits which have succeeded go in pairs.
func (f Forest) checkSignals(id string) error {
	for _, s := range f[id].Signals {
		if s.Step == "" {
			continue
		}
		var w *Row
		if taker := f[s.Run]; taker != nil {
			w = taker.Rows[s.Step]
		}
		if w == nil || w.Def.Wait != s.Data.Name || w.Ending != ledger.StepSucceeded || digestOf(w.Output) != digestOf(s.Data.Output) {
			return fmt.Errorf("signal %d of run %s is taken by %s of run %s, which has not succeeded with it", s.Data.Signal, id, s.Step, s.Run)
		}
	}
	for step, w := range f[id].Rows {
		if w.Def.Wait == "" || w.Wait == nil || w.Ending != ledger.StepSucceeded {
			continue
		}
		taken := 0
		for a := range f.upFrom(id) {
			for _, s := range a.Signals {
				if s.Run == id && s.Step == step {
					taken++
				}
			}
		}
		if taken != 1 {
			return fmt.Errorf("%s of run %s has succeeded, and has taken %d signals", step, id, taken)
		}
	}
	return nil
}

// digestOf takes a value that is absent for null.
func digestOf(v *ledger.Value) string {
	if v == nil {
		return ledger.Digest([]byte("null"))
	}
	return v.Digest()
}
