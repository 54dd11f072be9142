package service

import (
	"cmp"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/notify"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/telemetry"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// metrics count what one replica has committed, over all its terms. Each event
// is counted by one replica, so the sum over replicas is the installation's.
type metrics struct {
	telemetry.Spend
	registry                            *prometheus.Registry
	submitted, runs, attempts, webhooks *prometheus.CounterVec
	firings                             *prometheus.CounterVec
	signals                             *prometheus.CounterVec
	commits                             prometheus.Histogram
}

func newMetrics(owns func() bool) *metrics {
	r := telemetry.NewRegistry()
	telemetry.Flag(r, "rostrum_owner", "1 if this replica owns the journal.", owns)
	m := &metrics{
		registry: r, Spend: telemetry.NewSpend(r, "rostrum_"),
		submitted: telemetry.Counter(r, "rostrum_runs_submitted_total", "Runs that began.", "kind"),
		runs:      telemetry.Counter(r, "rostrum_runs_total", "Runs that ended.", "kind", "outcome"),
		attempts:  telemetry.Counter(r, "rostrum_attempts_total", "Attempts that ended.", "role", "outcome"),
		webhooks:  telemetry.Counter(r, "rostrum_webhooks_total", "Tries at webhooks, and webhooks dropped.", "outcome"),
		firings:   telemetry.Counter(r, "rostrum_triggers_total", "Instants and deliveries that reached a stored plan.", "kind", "outcome"),
		signals:   telemetry.Counter(r, "rostrum_signals_total", "Signals that runs received, and that steps took.", "event"),
		commits: promauto.With(r).NewHistogram(prometheus.HistogramOpts{
			Name: "rostrum_commit_duration_seconds", Help: "How long a group of events took to reach the disk.",
			Buckets: prometheus.ExponentialBuckets(0.00025, 2, 17),
		}),
	}
	// A series that begins at 1 shows no increase, so these begin at 0.
	for _, kind := range []string{"root", "child"} {
		m.submitted.WithLabelValues(kind)
		for _, outcome := range []runs.Status{runs.Succeeded, runs.Failed, runs.Cancelled} {
			m.runs.WithLabelValues(kind, string(outcome))
		}
	}
	for _, outcome := range []string{notify.Delivered, notify.Failed, notify.Refused, notify.Expired, system.Dropped} {
		m.webhooks.WithLabelValues(outcome)
	}
	for _, kind := range []ledger.TriggerKind{ledger.BySchedule, ledger.ByWebhook} {
		for _, outcome := range []runs.Outcome{runs.OutcomeStarted, runs.OutcomeSkipped, runs.OutcomeRefused} {
			m.firings.WithLabelValues(string(kind), string(outcome))
		}
	}
	m.signals.WithLabelValues("received")
	m.signals.WithLabelValues("taken")
	return m
}

// Metrics are this replica's own. Those of the installation are Service.Gauges.
func (r *Replica) Metrics() *prometheus.Registry { return r.cfg.metrics.registry }

func (r *Replica) owns() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.route.Service != nil && r.route.Service.ctx.Err() == nil
}

// Gauges describe the whole installation as it is now.
func (s *Service) Gauges() (prometheus.Gatherer, error) {
	ready, err := s.Ready()
	if err != nil {
		return nil, err
	}
	var census engine.Census
	var executors, notifications, enabled, disabled, schedules int
	var budgets []runs.Budget
	slots := map[string]int{}
	err = s.doNow(func(now time.Time) {
		budgets = s.core.Budgets(now)
		census, executors = s.core.Engine.Census(), len(s.core.Engine.Scheduler().Executors())
		enabled, disabled, schedules = s.core.System.CountPlans()
		notifications = len(s.core.System.Notifications())
		for role := range ready {
			slots[role] = s.core.Engine.Scheduler().Slots(role)
		}
	})
	if err != nil {
		return nil, err
	}
	for _, role := range excessRoles(ready, slots) {
		delete(ready, role)
		delete(slots, role)
	}
	for role := range ready {
		census.Running[role] += 0
	}
	r := prometheus.NewRegistry()
	byRole := func(name, help string, counts map[string]int) {
		gauge := telemetry.Gauge(r, name, help, "role")
		for role, count := range counts {
			gauge.WithLabelValues(role).Set(float64(count))
		}
	}
	single := func(name, help string, count int) {
		telemetry.Gauge(r, name, help).WithLabelValues().Set(float64(count))
	}
	byRole("rostrum_tasks_ready", "Tasks that could start now, if an executor of their role had a free slot.", ready)
	byRole("rostrum_tasks_running", "Tasks that an executor has claimed.", census.Running)
	byRole("rostrum_slots", "Tasks of a role that the fleet can run at once.", slots)
	single("rostrum_executors", "Executors that are registered.", executors)
	single("rostrum_questions_open", "Questions that wait for a person.", census.Questions)
	single("rostrum_webhooks_pending", "Notifications that are yet to be delivered.", notifications)
	single("rostrum_schedules", "Schedules of the stored plans that are enabled.", schedules)
	stored := telemetry.Gauge(r, "rostrum_plans", "Stored plans.", "state")
	stored.WithLabelValues("enabled").Set(float64(enabled))
	stored.WithLabelValues("disabled").Set(float64(disabled))
	waiting := telemetry.Gauge(r, "rostrum_steps_waiting", "Steps that wait for a time, a signal, a concurrency key or a budget.", "kind")
	for kind, count := range census.Waits {
		waiting.WithLabelValues(string(kind)).Set(float64(count))
	}
	live := telemetry.Gauge(r, "rostrum_runs_live", "Runs that have not ended, children included.", "status")
	for status, count := range census.Runs {
		live.WithLabelValues(string(status)).Set(float64(count))
	}
	budgetGauges(r, budgets)
	return r, nil
}

// maxUnserved bounds the series that plans can cause, by naming roles that nobody serves.
const maxUnserved = 200

// excessRoles are the unserved roles past maxUnserved, in order of their backlog.
func excessRoles(ready, slots map[string]int) []string {
	var unserved []string
	for role := range ready {
		if slots[role] == 0 {
			unserved = append(unserved, role)
		}
	}
	slices.SortFunc(unserved, func(a, b string) int { return cmp.Or(ready[b]-ready[a], cmp.Compare(a, b)) })
	return unserved[min(len(unserved), maxUnserved):]
}
