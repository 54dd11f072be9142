package embedded

import (
	"fmt"
	"log/slog"
	"sync"
)

// logger passes on the server's errors, and keeps the one that stopped it.
type logger struct {
	log  *slog.Logger
	mu   sync.Mutex
	err  error
	last string // of the errors passed on
}

func (l *logger) fatal() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

func (l *logger) Fatalf(format string, v ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.err = fmt.Errorf(format, v...)
}

// Errorf drops a repeat: on a full disk, each resending of a commit causes one.
func (l *logger) Errorf(format string, v ...any) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if text := fmt.Sprintf(format, v...); text != l.last {
		l.last = text
		l.log.Error("bus: " + text)
	}
}

func (l *logger) Warnf(format string, v ...any) { l.log.Debug("bus: " + fmt.Sprintf(format, v...)) }
func (*logger) Noticef(string, ...any)          {}
func (*logger) Debugf(string, ...any)           {}
func (*logger) Tracef(string, ...any)           {}
