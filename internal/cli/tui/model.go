package tui

import (
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
)

// eraseMsg takes the view off the screen, and ends the program.
type eraseMsg struct{}

type tickMsg struct{}

// redrawMsg comes when a question that was held back may be shown.
type redrawMsg struct{}

// readyMsg comes once the keys that were typed ahead have been read and dropped:
// they must not answer a question that nobody has seen.
type readyMsg struct{}

// model outlasts the programs that draw it, so a half-typed answer survives Ctrl-Z.
type model struct {
	snapshot      *snapshot
	prompt        prompt
	paint         palette
	width, height int
	keys          bool
	ready, erased bool
	signals       chan<- os.Signal
}

func tick() tea.Cmd { return tea.Tick(time.Second/2, func(time.Time) tea.Msg { return tickMsg{} }) }

func (m *model) Init() tea.Cmd {
	m.ready, m.erased, m.prompt.sending = false, false, false
	return tea.Tick(100*time.Millisecond, func(time.Time) tea.Msg { return readyMsg{} })
}

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	var cmd tea.Cmd
	switch msg := msg.(type) {
	case readyMsg:
		m.ready = true
		m.prompt.setOpen(m.snapshot.questions)
		return m, tick()
	case tickMsg:
		return m, tick()
	case redrawMsg:
		return m, nil
	case eraseMsg:
		m.erased = true
		return m, tea.Quit
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case *snapshot:
		m.snapshot = msg
		if m.ready {
			m.prompt.setOpen(msg.questions)
		}
	case replied:
		m.prompt.finishReply(msg)
	case tea.PasteMsg:
		m.prompt.insert(msg.Content)
	case tea.KeyPressMsg:
		signal, ok := keySignals[msg.String()]
		if !ok {
			cmd = m.prompt.press(msg)
			break
		}
		select {
		case m.signals <- signal:
		default:
		}
	}
	if wait := m.prompt.ignoringFor(); wait > 0 {
		cmd = tea.Batch(cmd, tea.Tick(wait, func(time.Time) tea.Msg { return redrawMsg{} }))
	}
	return m, cmd
}

func (m *model) View() tea.View {
	if m.erased || m.width == 0 {
		return tea.NewView("")
	}
	// Writing in the last column wraps some terminals. One row is the cursor's, and the
	// top one is left alone, because tmux adds to its history whatever is erased from there.
	f := frame{snapshot: m.snapshot, paint: m.paint, width: max(1, m.width-1), now: time.Now()}
	height := max(1, m.height-2)
	lines := append(f.header(), "")
	panel, column := m.prompt.panel(f, height-len(lines)-min(len(f.rows)+1, height/4), m.keys)
	lines = append(append(lines, f.table(height-len(lines)-len(panel))...), panel...)
	lines = lines[max(0, len(lines)-height):]
	view := tea.NewView(f.join(lines))
	view.DisableBracketedPasteMode = !m.keys
	// The cursor is never hidden, so that even a killed process leaves one.
	view.Cursor = tea.NewCursor(column, len(lines)-1)
	if column == 0 {
		view.Content += "\n"
		view.Cursor.Y++
	}
	return view
}
