package agent

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
	"example.com/rostrum/internal/attempt/briefing"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/redact"
	"example.com/rostrum/internal/base/schema"
)

// Session is an attempt, as capabilities see it. Dir, Task, Progress, Logf,
// SetStatus, Mask and MaskResult are safe for concurrent use. The other methods
// are for the hook or tool that is running, one call at a time.
//
// The zero Session serves to try a capability without a conversation: it works
// in this process's directory, keeps what is saved, and discards its log.
type Session struct {
	agent   *Agent
	task    *task
	fleet   fleet
	secrets mask
	nearby  redact.Nearby
	want    briefing.Format
	status  struct {
		sync.Mutex
		text string
	}

	kits    []Kit
	tools   []Tool
	schemas map[string]*schema.Schema
	routes  []*route

	transcript
	unsaved []entry
	scope   scope
	// halt ends the attempt, even if the tool that was told of it carries on.
	halt error
}

// Dir is the absolute path of the attempt's working directory.
func (s *Session) Dir() string { return s.running().Dir() }

// Task is what the attempt was given. Its secrets are not masked.
func (s *Session) Task() bus.Task { return s.running().Task }

// Judges is the task's: see [executor.Task.Judges].
func (s *Session) Judges() bool { return s.running().Judges() }

// BaseFiles is the task's: see [executor.Task.BaseFiles].
func (s *Session) BaseFiles(ctx context.Context, paths ...string) (dir string, err error) {
	return s.running().BaseFiles(ctx, paths...)
}

func (s *Session) running() *task {
	if s.task == nil {
		return new(task)
	}
	return s.task
}

// Notebook is the task's: see [executor.Task.Notebook]. It masks nothing.
func (s *Session) Notebook(name string) executor.Notebook { return s.running().Notebook(name) }

// Progress restarts the step's idle timeout.
func (s *Session) Progress() { s.write("") }

// Logf writes a line to the attempt's log, with secrets masked.
func (s *Session) Logf(format string, args ...any) {
	s.write(s.secrets.hide(fmt.Sprintf(format, args...)) + "\n")
}

func (s *Session) write(text string) {
	if s.fleet != nil {
		_, _ = io.WriteString(s.fleet.Log(), text)
	}
}

// SetStatus shows people a line while the attempt runs. Empty text clears it.
func (s *Session) SetStatus(text string) {
	s.status.Lock()
	s.status.text = s.secrets.hide(text)
	s.status.Unlock()
	s.showStatus()
}

// showStatus also gives the line back to the capabilities after a wait for a model has used it.
func (s *Session) showStatus() {
	s.status.Lock()
	defer s.status.Unlock()
	if s.fleet != nil {
		s.fleet.SetStatus(s.status.text)
	}
}

// Mask hides the agent's secrets in text that a capability keeps or sends by its own means.
func (s *Session) Mask(text string) string { return s.secrets.hide(text) }

// MaskResult hides all that is hidden in a tool's result: the agent's secrets,
// those of the working directory's .env files, and private keys. A capability
// needs it only before it cuts a text, which could leave half of a secret.
func (s *Session) MaskResult(text string) string { return s.nearby.Hide(s.Dir(), text) }

// Tools lists the tools that the model can call, or while capabilities are
// starting, those added so far. Use Call, not their Run.
func (s *Session) Tools() []Tool { return slices.Clone(s.tools) }

// Transcript returns the whole conversation, with all that was cut, cleared or
// summarised to fit the model's window.
func (s *Session) Transcript() []Message {
	messages := slices.Clone(s.messages)
	for i := range messages {
		messages[i].Calls, messages[i].Results = slices.Clone(messages[i].Calls), slices.Clone(messages[i].Results)
	}
	return messages
}

// Save keeps value, as JSON, for as long as the conversation lasts. It goes to
// disk with the next checkpoint: what a tool saves, with that tool's result.
// Each Save is stored whole, so spread state that grows over several names.
func (s *Session) Save(name string, value any) error {
	raw, err := jsonv.Marshal(value)
	if err != nil {
		return fmt.Errorf("save %s: %w", name, err)
	}
	s.stage(entry{Save: &saved{Name: name, Value: s.secrets.hideJSON(raw)}})
	return nil
}

// Load decodes what was last saved under name, in this attempt or an earlier
// one. If nothing was, it leaves value as it is.
func (s *Session) Load(name string, value any) error {
	raw, ok := s.state[name]
	if !ok {
		return nil
	}
	if err := json.Unmarshal(raw, value); err != nil {
		return fmt.Errorf("load %s: %w", name, err)
	}
	return nil
}

// stage applies e, and has it ride with the next checkpoint.
func (s *Session) stage(e entry) {
	s.apply(e)
	s.unsaved = append(s.unsaved, e)
}

// commit records r, with all that is staged as its checkpoint.
func (s *Session) commit(ctx context.Context, r executor.Record) error {
	if len(s.unsaved) > 0 {
		r.Checkpoint = s.unsaved
	}
	s.unsaved = nil
	if err := s.fleet.Record(ctx, r); err != nil {
		s.halt = err
		return err
	}
	return nil
}

// stop makes err the end of the attempt, unless it has one already.
func (s *Session) stop(err error) error {
	if s.halt == nil {
		s.halt = err
	}
	return s.halt
}

// ended returns why nothing more may start, if anything.
func (s *Session) ended(ctx context.Context) error {
	if s.halt != nil {
		return s.halt
	}
	return context.Cause(ctx)
}

// scope names what a tool or hook does through the Session, so that each deed
// has the same name when the tool or hook runs again.
type scope struct {
	name  string
	depth int
	deeds map[string]int
	// earlier has the calls that the tool made in other attempts, and has yet to ask for again.
	earlier map[string]bool
	// masked says that the mask changed the arguments of the call, or of one that led to it.
	masked bool
}

func (c *scope) key(deed ...string) string {
	if c.deeds == nil {
		c.deeds = map[string]int{}
	}
	sum := digest(deed...)[:24]
	c.deeds[sum]++
	return fmt.Sprintf("%s/%s.%d", c.name, sum, c.deeds[sum])
}
