package engine

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/ledger"
)

const (
	// maxNotifications bounds the state that every mark carries. Past it, the oldest is dropped.
	maxNotifications = 10_000
	// stateEvery is how many events of notifications may follow the State of a
	// batch. A start replays those, and a commit is spared encoding the whole queue.
	stateEvery = 1024
)

// QuestionOpened is the type of a notification about a question. The others have their event's.
const QuestionOpened = "question.opened"

// Dropped is the outcome of a notification that made room for a newer one.
const Dropped = "dropped"

// Notification is news that is owed to the receiver of webhooks. It holds
// nothing that a step or a model wrote, because @system outlasts a prune.
type Notification struct {
	// ID names the event that it tells of.
	ID       string    `json:"id"`
	Type     string    `json:"type"`
	Time     time.Time `json:"time"`
	Run      string    `json:"run"`
	Root     string    `json:"root"`
	Name     string    `json:"name,omitempty"`
	Step     string    `json:"step,omitempty"`
	Review   string    `json:"review,omitempty"`
	Question string    `json:"question,omitempty"`
}

// announce queues a notification of a run's event, in the same batch, if one is due.
func (e *Engine) announce(r *Run, event *ledger.Event) {
	kind := string(event.Type)
	switch event.Type {
	case ledger.RunPaused, ledger.RunSucceeded, ledger.RunFailed, ledger.RunCancelled:
		if r.lineage != nil {
			return
		}
	default:
		if kind = QuestionOpened; !forPerson(event) {
			return
		}
	}
	if waiting := e.system.Notifications; len(waiting) >= maxNotifications {
		e.batch.Dropped = append(e.batch.Dropped, waiting[0])
		e.Settle(event.Time, waiting[0].ID, Dropped)
	}
	n := Notification{
		ID: fmt.Sprintf("msg_%s_%d", r.id, event.Seq), Type: kind, Time: event.Time, Run: r.id, Root: r.Root(),
		Name: fmt.Sprintf("%.200s", r.plan.Name), Step: event.Step, Review: event.Review, Question: event.Data.Question,
	}
	e.batch.Notifications = append(e.batch.Notifications, n)
	e.recordSparingly(event.Time, ledger.Event{
		Type: ledger.NotificationQueued, Data: ledger.Data{Name: n.ID, Kind: kind, Notification: jsonv.Must(n)},
	})
}

// Settle records that nothing more is owed of a notification, unless that is known already.
func (e *Engine) Settle(now time.Time, id, outcome string) {
	if e.system.notification(id) >= 0 {
		e.recordSparingly(now, ledger.Event{Type: ledger.NotificationSettled, Data: ledger.Data{Name: id, Outcome: outcome}})
	}
}

func (e *Engine) recordSparingly(now time.Time, event ledger.Event) {
	if e.appendToSystem(now, event); e.system.Tip.Seq%stateEvery == 0 {
		e.batch.State = e.State()
	}
}

// Notifications lists those that are not settled, oldest first.
func (e *Engine) Notifications() []Notification { return slices.Clone(e.system.Notifications) }

func (s *system) notification(id string) int {
	return slices.IndexFunc(s.Notifications, func(n Notification) bool { return n.ID == id })
}

func (s *system) applyNotification(e *ledger.Event) error {
	if e.Type == ledger.NotificationQueued {
		var n Notification
		err := json.Unmarshal(e.Data.Notification, &n)
		s.Notifications = append(s.Notifications, n)
		return err
	}
	// It is nearly always among the oldest, so close the gap from that side.
	if i := s.notification(e.Data.Name); i >= 0 {
		copy(s.Notifications[1:], s.Notifications[:i])
		s.Notifications = s.Notifications[1:]
	}
	return nil
}

// OpenQuestion returns the kind and text of a question, or nothing once it is closed.
func (r *Run) OpenQuestion(id string) (kind, text string) {
	number, _ := strconv.Atoi(strings.TrimPrefix(id, r.id+"-"))
	if q := r.questions[number]; q != nil {
		_ = r.guard(func() error { kind, text = string(q.kind), r.loadText(q.text); return nil })
	}
	return kind, text
}
