package show

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// HowToSignal gives the command that sends a run a signal.
func HowToSignal(run, name string) string {
	if strings.HasPrefix(name, "-") {
		run = "-- " + run
	}
	return fmt.Sprintf("orchestrator signal %s %s VALUE", run, ShellWord(name))
}

// SignalHints gives HowToSignal for the first few of the signals that a run's steps wait for, each once.
func SignalHints(run *runs.Run) (commands []string) {
	const most = 3
	type awaited struct{ run, name string }
	var seen []awaited
	for i := range run.Steps {
		step := &run.Steps[i]
		if step.Wait.Kind != runs.WaitSignal {
			continue
		}
		signal := awaited{run.ID, step.Wait.Name}
		if n := len(step.Children); n > 0 { // a generated child takes only the signals that are sent to itself
			signal.run = step.Children[n-1]
		}
		if !slices.Contains(seen, signal) {
			seen, commands = append(seen, signal), append(commands, HowToSignal(signal.run, signal.name))
		}
		if len(commands) == most {
			break
		}
	}
	return commands
}

// waitDetail is Detail for the events about sleeps, signals and concurrency keys.
func waitDetail(e *ledger.Event) string {
	d := &e.Data
	switch e.Type {
	case ledger.StepSleeping:
		return fmt.Sprintf("for %s, until %s", Duration(d.Due.Sub(e.Time)), d.Due.Local().Format(time.DateTime))
	case ledger.SignalAwaited:
		if d.Due.IsZero() {
			return "signal " + d.Name
		}
		return fmt.Sprintf("signal %s, for at most %s", d.Name, Duration(d.Due.Sub(e.Time)))
	case ledger.SignalReceived:
		return fmt.Sprintf("signal %d, %s: %s", d.Signal, d.Name, preview(d.Output))
	case ledger.SignalTaken:
		text := fmt.Sprintf("signal %d, %s, to step %s", d.Signal, d.Name, d.Note)
		if d.Child != "" {
			text += " of run " + d.Child
		}
		return text
	}
	if d.Limit > 1 {
		return fmt.Sprintf("key %q, which %d may hold", d.Name, d.Limit)
	}
	return fmt.Sprintf("key %q", d.Name)
}
