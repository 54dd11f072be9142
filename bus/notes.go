package bus

import "time"

// Note is a named text in a notebook, which outlives runs.
type Note struct {
	Name    string `json:"name"`
	Content string `json:"content"`
	// Run is the last to have written it, at Time.
	Run  string    `json:"run"`
	Time time.Time `json:"time"`
}

// NoteChange replaces a note or, if Content is empty, removes it.
type NoteChange struct {
	// ID lets a change be sent again and still be made once.
	ID      string `json:"id"`
	Name    string `json:"name"`
	Content string `json:"content,omitempty"`
	// Append adds Content on a new line, after whatever the note has by then.
	Append bool `json:"append,omitempty"`
}
