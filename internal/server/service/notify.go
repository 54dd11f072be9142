package service

import (
	"errors"
	"fmt"
	"math/bits"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/notify"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/runs"
)

// post hands committed notifications to the outbox, and takes back those that were dropped.
func (s *Service) post(queued, dropped []system.Notification) {
	for _, n := range queued {
		s.outbox.Add(notify.Message{
			ID: n.ID, Created: n.Time, Body: func() ([]byte, error) { return s.webhook(n) },
			Tried: func(outcome string, tries int, err error) { s.tried(n, outcome, tries, err) },
		})
	}
	for _, n := range dropped {
		s.outbox.Remove(n.ID)
		s.cfg.metrics.webhooks.WithLabelValues(system.Dropped).Inc()
	}
	if len(dropped) > 0 {
		s.cfg.Log.Warn("too many webhooks are waiting; the oldest were dropped", "dropped", len(dropped))
	}
}

func (s *Service) tried(n system.Notification, outcome string, tries int, err error) {
	s.cfg.metrics.webhooks.WithLabelValues(outcome).Inc()
	log := s.cfg.Log.With("run", n.Run, "webhook", n.ID, "type", n.Type, "tries", tries)
	switch outcome {
	case notify.Failed:
		if bits.OnesCount(uint(tries)) == 1 { // ever more rarely
			log.Warn("a webhook failed; still trying", "error", err)
		}
		return
	case notify.Delivered:
		log.Debug("webhook delivered")
	default:
		log.Error("a webhook was given up", "outcome", outcome, "error", err)
	}
	// If this is never committed, the next owner sends it again.
	_ = s.doNow(func(now time.Time) { s.core.System.Settle(now, n.ID, outcome) })
}

type webhookData struct {
	Run      string `json:"run,omitempty"`
	Root     string `json:"root,omitempty"`
	Name     string `json:"name,omitempty"`
	Step     string `json:"step,omitempty"`
	Review   string `json:"review,omitempty"`
	Question string `json:"question,omitempty"`
	Kind     string `json:"kind,omitempty"`
	Text     string `json:"text,omitempty"`
	Reason   string `json:"reason,omitempty"`
	Error    string `json:"error,omitempty"`
	// Budget is as it stands when the webhook is sent, unless it has been removed.
	Budget *runs.Budget `json:"budget,omitempty"`
}

// webhook returns a notification's body, with such details as its run or its budget still has.
// It fails while they can't be read, because a delivered webhook is never corrected.
func (s *Service) webhook(n system.Notification) ([]byte, error) {
	d := webhookData{Run: n.Run, Root: n.Root, Name: n.Name, Step: n.Step, Review: n.Review, Question: n.Question}
	var err error
	if n.Type == string(ledger.BudgetReached) {
		err = s.do(s.ctx, func(now time.Time) { d.Budget = s.budget(now, n.Name) })
	} else {
		err = s.addRunDetails(&d, n)
	}
	if err != nil {
		return nil, err
	}
	return jsonv.Marshal(struct {
		Type      string      `json:"type"`
		Timestamp time.Time   `json:"timestamp"`
		Data      webhookData `json:"data"`
	}{n.Type, n.Time, d})
}

func (s *Service) addRunDetails(d *webhookData, n system.Notification) error {
	err := s.withLive(s.ctx, n.Run, func(_ time.Time, r *engine.Run) error {
		switch n.Type {
		case system.QuestionOpened:
			d.Kind, d.Text = r.OpenQuestion(n.Question)
			d.Text = fmt.Sprintf("%.4000s", d.Text)
		case string(ledger.RunPaused):
			d.Reason = r.Outline().Reason
		default:
			d.Error = r.Outline().Error
		}
		return nil
	})
	if errors.Is(err, errArchived) && n.Type == string(ledger.RunFailed) {
		// A run that has been pruned has no summary, which no waiting would change.
		var summary *store.Summary
		summary, err = s.store.Summary(s.ctx, n.Run)
		if summary != nil {
			d.Error = summary.Error
		}
	}
	if errors.Is(err, errArchived) {
		return nil
	}
	return err
}
