package codingcli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"time"

	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/process"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/ledger"
)

const (
	// exitWait is how long a program has to exit by itself after its result.
	exitWait = time.Second

	shortLogBytes = 300
	reasonBytes   = 1000
)

// session is one run of the program. Everything that it prints is masked before
// it is read, so no key reaches the log, an error or the output.
type session struct {
	*Runner
	task       *process.Task
	secrets    redact.Mask
	transcript *transcript

	// Each stream has its own last line, as they are written at the same time.
	stdout, stderr   stream
	lastOut, lastErr string
}

func (r *Runner) newSession(t *process.Task) *session {
	s := &session{Runner: r, task: t, secrets: r.mask(t)}
	s.transcript = &transcript{log: s.log, logShort: s.logShort, calls: map[string]ledger.Usage{}}
	s.stdout = stream{
		event: func(raw []byte) { eventReaders[r.name](s.transcript, []byte(s.secrets.Hide(string(raw)))) },
		text: func(line string) {
			s.lastOut = s.secrets.Hide(line)
			s.log(s.lastOut)
		},
	}
	s.stderr = stream{event: func(raw []byte) { s.logStderr(string(raw)) }, text: s.logStderr}
	return s
}

func (s *session) log(text string) {
	text = strings.TrimSpace(text)
	if text != "" {
		s.task.Logf("%s", text)
	}
}

func (s *session) logShort(text string) {
	s.task.Logf("%s", strings.ReplaceAll(document.Shorten(text, shortLogBytes), "\n", " "))
}

// logStderr takes standard error, where a program may explain its failure in JSON.
func (s *session) logStderr(text string) {
	text = s.secrets.Hide(text)
	s.log(text)
	var report struct{ Error looseText }
	_ = json.Unmarshal([]byte(text), &report)
	s.lastErr = cmp.Or(string(report.Error), text)
}

// run returns when the program has exited, or has been stopped: because ctx
// ended, or because it lingered after its result.
func (s *session) run(ctx context.Context, call process.Call) (*os.ProcessState, error) {
	running, stop := context.WithCancel(ctx)
	defer stop()
	var lingering *time.Timer
	call.Stdout = func(p []byte) {
		s.task.Progress()
		s.stdout.write(p)
		if s.stdout.overflowed {
			stop()
		}
		if s.transcript.ended && lingering == nil {
			lingering = time.AfterFunc(exitWait, stop)
		}
	}
	call.Stderr = func(p []byte) {
		s.task.Progress()
		s.stderr.write(p)
	}
	state, err := s.command.Call(running, s.task, call)
	s.stdout.flush()
	s.stderr.flush()
	return state, err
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
	reason := cmp.Or(s.transcript.reason, s.lastErr, s.lastOut, "it gave no reason")
	err := fmt.Errorf("%s %s: %s", s.name, what, document.Shorten(reason, reasonBytes))
	if exit.Permanent {
		return executor.Permanent(err)
	}
	return err
}
