package system

import (
	"fmt"
	"slices"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
)

// maxNotifications bounds the snapshot that every mark carries. Past it, the oldest is dropped.
const maxNotifications = 10_000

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

// Announce queues a notification of a run's event, if one is due. The batch
// must be committed in the same group as that event.
func (s *System) Announce(f *engine.Fact) {
	kind := notificationType(f)
	if kind == "" {
		return
	}
	s.queue(Notification{
		ID: fmt.Sprintf("msg_%s_%d", f.Run, f.Seq), Type: kind, Time: f.Time, Run: f.Run, Root: f.Root,
		Name: fmt.Sprintf("%.200s", f.Name), Step: f.Step, Review: f.Review, Question: f.Data.Question,
	})
}

func (s *System) queue(n Notification) {
	if waiting := s.state.Notifications; len(waiting) >= maxNotifications {
		s.batch.Dropped = append(s.batch.Dropped, waiting[0])
		s.Settle(n.Time, waiting[0].ID, Dropped)
	}
	s.batch.Queued = append(s.batch.Queued, n)
	s.record(n.Time, event.NotificationQueued(n.ID, n.Type, jsonv.Must(n)))
}

// notificationType is empty for an event that nobody is told of.
func notificationType(f *engine.Fact) string {
	switch f.Type {
	case ledger.RunPaused, ledger.RunSucceeded, ledger.RunFailed, ledger.RunCancelled:
		if f.Parent == nil {
			return string(f.Type)
		}
	default:
		if f.ForPerson() {
			return QuestionOpened
		}
	}
	return ""
}

// Settle records that nothing more is owed of a notification, unless that is known already.
func (s *System) Settle(now time.Time, id, outcome string) {
	if s.state.findNotification(id) >= 0 {
		s.record(now, event.NotificationSettled(id, outcome))
	}
}

// Notifications lists those that are not settled, oldest first. The list is valid until the next input.
func (s *System) Notifications() []Notification { return s.state.Notifications }

func (s *state) findNotification(id string) int {
	return slices.IndexFunc(s.Notifications, func(n Notification) bool { return n.ID == id })
}

func (s *state) removeNotification(id string) {
	// It is nearly always among the oldest, so close the gap from that side.
	if i := s.findNotification(id); i >= 0 {
		copy(s.Notifications[1:], s.Notifications[:i])
		s.Notifications = s.Notifications[1:]
	}
}
