// Package tui follows a run on the terminal, in a live view or else a line an event,
// and puts its questions to the person there.
//
// It styles text with x/ansi, not lipgloss, whose initialisation runs `tmux info`
// and so would hold up every command of a program that imports it.
package tui

import (
	"context"
	"fmt"
	"os"
	"sync"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/colorprofile"
	"golang.org/x/term"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/runs"
)

// view is the live view of one run, on standard error.
type view struct {
	poller poller
	paint  palette

	mu      sync.Mutex
	program *tea.Program // nil while nothing is drawn
	ended   chan struct{}
	broken  bool // the terminal refused a program
	spaced  bool // an empty line stands above the view
	last    *snapshot
}

// newView returns nil unless standard error is a terminal that can move its cursor.
func newView(run string) *view {
	if kind := os.Getenv("TERM"); kind == "" || kind == "dumb" || !show.IsTerminal(os.Stderr) {
		return nil
	}
	return &view{poller: poller{run: run, changed: make(chan struct{}, 1), failures: map[string]failure{}}, paint: os.Getenv("NO_COLOR") == ""}
}

// drawing reports whether the view has the terminal. A process in the background doesn't.
func (v *view) drawing() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return !v.broken && foreground(os.Stderr)
}

// Write prints whole lines above the view, where they stay.
func (v *view) Write(lines []byte) (int, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.program == nil || v.broken || len(lines) == 0 {
		return os.Stderr.Write(lines)
	}
	v.program.Send(tea.Println(string(lines[:len(lines)-1]))())
	return len(lines), nil
}

// start draws until ctx ends or stop is called. Either erases the view and
// restores the terminal at once, since a second interrupt kills the process.
func (v *view) start(ctx context.Context, c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	snapshots := make(chan *snapshot)
	running.Go(func() { v.poller.poll(ctx, c, snapshots) })
	running.Go(func() { v.draw(ctx, c, snapshots) })
	return func() { cancel(); running.Wait() }
}

// leave prints the frame that stays on the screen: the steps of run or, if that
// is nil, the view as it last was.
func (v *view) leave(run *runs.Run) {
	if !v.drawing() || run == nil && v.last == nil {
		return
	}
	width, height, err := term.GetSize(int(os.Stderr.Fd()))
	if err != nil || width == 0 || height == 0 {
		width, height = 80, 24
	}
	f := frame{snapshot: v.last, paint: v.paint, width: width, now: time.Now()}
	var lines []string
	if run == nil {
		lines = append(f.header(), "")
	} else {
		f.snapshot = v.poller.snapshot(run, nil)
	}
	const reserved = 8 // rows for what the command prints next
	fmt.Fprintln(os.Stderr, f.join(append(lines, f.table(max(height-reserved, 6))...)))
}

// draw runs a bubbletea program, and starts a new one whenever the process's access to the terminal changes.
func (v *view) draw(ctx context.Context, c *client.Client, snapshots <-chan *snapshot) {
	signals := make(chan os.Signal, 1)
	m := &model{paint: v.paint, signals: signals, prompt: prompt{send: func(r reply) error { return r.send(ctx, c) }}}
	defer v.erase()
	for current := noAccess; ; {
		select {
		case <-ctx.Done():
			return
		case signal := <-signals:
			v.erase()
			current = noAccess
			raise(signal)
			if signal == os.Interrupt {
				return
			}
		case v.last = <-snapshots:
			if now := currentAccess(len(v.last.questions) > 0); now != current {
				v.erase()
				current = now
				if current != noAccess {
					m.snapshot, m.keys = v.last, current == screenAndKeys
					v.launch(m)
				}
			}
			if v.program != nil {
				v.program.Send(v.last)
			}
		}
	}
}

func (v *view) launch(m *model) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.broken {
		return
	}
	// tmux adds to its history whatever is erased from the top row, where a cleared screen leaves the cursor.
	if !v.spaced {
		fmt.Fprintln(os.Stderr)
		v.spaced = true
	}
	// Naming a colour profile saves detecting one. The palette already honours NO_COLOR.
	options := []tea.ProgramOption{tea.WithOutput(os.Stderr), tea.WithoutSignalHandler(), tea.WithFPS(30), tea.WithColorProfile(colorprofile.ANSI)}
	if !m.keys {
		options = append(options, tea.WithInput(nil))
	}
	program, ended := tea.NewProgram(m, options...), make(chan struct{})
	v.program, v.ended = program, ended
	go func() {
		_, err := program.Run()
		close(ended)
		if err != nil {
			v.mu.Lock()
			defer v.mu.Unlock()
			v.broken = true
		}
	}()
}

func (v *view) erase() {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.program != nil {
		v.program.Send(eraseMsg{})
		<-v.ended
		v.program = nil
	}
}
