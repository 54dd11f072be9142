package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"example.com/rostrum/internal/base/ownenv"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/telemetry"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// ErrNoHook is the same for every cause, since anybody may ask.
var ErrNoHook = engine.Refuse(engine.ErrUnknown, "no stored plan of that name is enabled and has a webhook; `orchestrator plan list` shows them")

// ErrHookChanged refuses a delivery that was verified as an earlier revision said.
var ErrHookChanged = errors.New("the webhook's `verify` or secret changed while this was on its way: sign it afresh")

// noteHook brings s.hooks up to date with one plan. Its caller has the core to itself.
func (s *Service) noteHook(name string) {
	p := s.core.System.Plan(name)
	hooked := p != nil && p.Revision.Webhook != nil && s.core.FiresTriggers()
	if hooked {
		ownenv.AddHookSecret(p.Revision.Webhook.SecretEnv)
	}
	if hooked && p.Enabled {
		s.hooks.Store(name, p.Revision)
	} else {
		s.hooks.Delete(name)
	}
}

// noteHooks is noteHook for all that CatchUp may have changed.
func (s *Service) noteHooks() {
	for name := range s.hooks.Range {
		if s.core.System.Plan(name.(string)) == nil {
			s.hooks.Delete(name)
		}
	}
	for p := range s.core.System.Plans("") {
		if revision, _ := s.hook(p.Revision.Name); revision != p.Revision || !p.Enabled {
			s.noteHook(p.Revision.Name)
		}
	}
}

func (s *Service) hook(name string) (*system.Revision, error) {
	if revision, ok := s.hooks.Load(name); ok {
		return revision.(*system.Revision), nil
	}
	return nil, ErrNoHook
}

// Hook says how a plan's deliveries are verified. It takes no lock of the writer's and causes no commit.
// A standby first catches up with the journal, so it can refuse a delivery without troubling the owner.
func (r *Replica) Hook(ctx context.Context, name string) (ledger.Webhook, error) {
	s, err := r.upToDate(ctx)
	if err != nil {
		return ledger.Webhook{}, err
	}
	revision, err := s.hook(name)
	if err != nil {
		return ledger.Webhook{}, err
	}
	return *revision.Webhook, nil
}

// upToDate returns the owner, or else the standby's service once it has read the journal after this call.
func (r *Replica) upToDate(ctx context.Context) (*Service, error) {
	for r.ctx.Err() == nil {
		r.mu.Lock()
		route, next := r.route, r.nextFollow
		r.mu.Unlock()
		if route.Service != nil {
			return route.Service, nil
		}
		r.wakeFollower.send()
		select {
		case <-next.done:
			if next.err == nil {
				return next.service, nil
			}
		case <-route.Valid.Done():
		case <-ctx.Done():
			return nil, fmt.Errorf("%w: this replica can't read the journal at present; is NATS up?", ErrUnavailable)
		}
	}
	return nil, r.Err()
}

// Delivered is what came of a delivery: a run, or else why there is none.
type Delivered struct {
	Run      string
	Repeat   bool
	Declined *core.Declined
}

// Deliver takes a delivery that has been verified as hook says, and returns once what came of it is on disk.
func (s *Service) Deliver(name string, hook ledger.Webhook, d core.Delivery) (got Delivered, err error) {
	if err := s.Err(); err != nil {
		return got, err
	}
	if d.Revision, err = s.hook(name); err != nil {
		return got, err
	}
	if *d.Revision.Webhook != hook {
		return got, ErrHookChanged
	}
	// A sender that tires of waiting may never try again, so only the end of the term stops this.
	ctx, keys := s.ctx, d.Keys()
	defer func() {
		if errors.Is(err, context.Canceled) {
			err = cmp.Or(s.Err(), err) // which has it tried on the next owner
		}
	}()
	defer s.submitKeyLocks.lock(keys...)()
	for _, key := range keys {
		earlier, err := s.summaryByKey(ctx, key)
		if err != nil {
			return got, err
		}
		if earlier != nil {
			return Delivered{Run: earlier.Run, Repeat: true}, nil
		}
	}
	next, declined, err := d.Submission(s.blobs)
	if err != nil {
		return got, err
	}
	if declined != nil {
		return Delivered{Declined: declined}, s.do(ctx, func(now time.Time) { s.core.Decline(now, &d, declined) })
	}
	next.ID = runs.NewID()
	_, err = s.start(ctx, next, false)
	return Delivered{Run: next.ID}, err
}

// deliveryOutcomes are by the status of the answer. Zero stands for any other.
var deliveryOutcomes = map[int]string{
	http.StatusAccepted: "started", http.StatusOK: "repeated", http.StatusNoContent: "skipped", http.StatusUnprocessableEntity: "refused",
	http.StatusUnauthorized: "unauthorized", http.StatusNotFound: "unknown", http.StatusRequestEntityTooLarge: "too_large", 0: "failed",
}

func newDeliveryCounter(r *prometheus.Registry) *prometheus.CounterVec {
	counter := telemetry.Counter(r, "rostrum_deliveries_total", "Deliveries to the webhooks of stored plans.", "outcome")
	for _, outcome := range deliveryOutcomes {
		counter.WithLabelValues(outcome)
	}
	return counter
}

// CountDelivery counts one that this replica has answered with that HTTP status.
func (r *Replica) CountDelivery(status int) {
	r.deliveries.WithLabelValues(cmp.Or(deliveryOutcomes[status], deliveryOutcomes[0])).Inc()
}

// WarnOfHook logs why a plan takes no deliveries. Anybody can cause that, so it does so at most once a minute.
func (r *Replica) WarnOfHook(name string, cause error) {
	r.hookWarnings.Do(func() { r.cfg.Log.Warn("a webhook refuses every delivery", "plan", name, "error", cause) })
}
