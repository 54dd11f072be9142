package telemetry

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"example.com/rostrum/ledger"
)

// NewRegistry returns a registry with the metrics of the process and the Go runtime.
func NewRegistry() *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Counter registers a counter with labels.
func Counter(r prometheus.Registerer, name, help string, labels ...string) *prometheus.CounterVec {
	return promauto.With(r).NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
}

// Gauge registers a gauge with labels.
func Gauge(r prometheus.Registerer, name, help string, labels ...string) *prometheus.GaugeVec {
	return promauto.With(r).NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
}

// Flag registers a gauge that is 1 while is returns true.
func Flag(r prometheus.Registerer, name, help string, is func() bool) {
	promauto.With(r).NewGaugeFunc(prometheus.GaugeOpts{Name: name, Help: help}, func() float64 {
		if is() {
			return 1
		}
		return 0
	})
}

// Spend counts tokens and dollars by role.
type Spend struct{ tokens, usd *prometheus.CounterVec }

// NewSpend registers counters whose names start with prefix.
func NewSpend(r prometheus.Registerer, prefix string) Spend {
	return Spend{
		tokens: Counter(r, prefix+"tokens_total", "Tokens that models read and wrote.", "role", "direction"),
		usd:    Counter(r, prefix+"usd_total", "US dollars spent on models whose price is known.", "role"),
	}
}

// Used passes over figures that the ledger would refuse.
func (s Spend) Used(role string, u ledger.Usage) {
	if u == (ledger.Usage{}) || u.Check() != nil {
		return
	}
	s.tokens.WithLabelValues(role, "input").Add(float64(u.InputTokens))
	s.tokens.WithLabelValues(role, "output").Add(float64(u.OutputTokens))
	s.usd.WithLabelValues(role).Add(u.USD)
}

// ExecutorMeter is a probe.Meter for Prometheus. Every label's values come from
// the executor's own configuration, or from a fixed list.
type ExecutorMeter struct {
	Spend
	roleSlots, busy                 *prometheus.GaugeVec
	attempts, modelCalls, toolCalls *prometheus.CounterVec
	duration                        *prometheus.HistogramVec
}

// NewExecutorMeter registers the metrics of an executor with so many slots.
func NewExecutorMeter(r prometheus.Registerer, slots int, ready func() bool) *ExecutorMeter {
	const prefix = "rostrum_executor_"
	Gauge(r, prefix+"slots", "Tasks that this executor can run at once, over all its roles.").WithLabelValues().Set(float64(slots))
	Flag(r, prefix+"ready", "1 if an orchestrator knows of every role, and this executor is neither draining nor sick.", ready)
	return &ExecutorMeter{
		Spend:      NewSpend(r, prefix),
		roleSlots:  Gauge(r, prefix+"role_slots", "Slots that a role may fill.", "role"),
		busy:       Gauge(r, prefix+"slots_busy", "Attempts that are running here.", "role"),
		attempts:   Counter(r, prefix+"attempts_total", "Attempts that ended here.", "role", "outcome"),
		modelCalls: Counter(r, prefix+"model_calls_total", "Model calls that were recorded.", "role", "model"),
		toolCalls:  Counter(r, prefix+"tool_calls_total", "Tool calls that were recorded.", "role", "outcome"),
		duration: promauto.With(r).NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "attempt_duration_seconds", Help: "How long attempts ran.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 11),
		}, []string{"role"}),
	}
}

// Serving makes a role's series exist, so that its first failure shows as an increase.
func (m *ExecutorMeter) Serving(role string, slots int) {
	m.roleSlots.WithLabelValues(role).Set(float64(slots))
	m.busy.WithLabelValues(role)
	m.attempts.WithLabelValues(role, "succeeded")
	m.attempts.WithLabelValues(role, "failed")
}

// Began counts an attempt as running.
func (m *ExecutorMeter) Began(role string) { m.busy.WithLabelValues(role).Inc() }

// Ended counts an attempt as over.
func (m *ExecutorMeter) Ended(role, outcome string, took time.Duration) {
	m.busy.WithLabelValues(role).Dec()
	m.attempts.WithLabelValues(role, outcome).Inc()
	m.duration.WithLabelValues(role).Observe(took.Seconds())
}

// CalledModel counts a call to a model.
func (m *ExecutorMeter) CalledModel(role, model string) {
	m.modelCalls.WithLabelValues(role, model).Inc()
}

// CalledTool leaves out the tool's name, which a model can make up.
func (m *ExecutorMeter) CalledTool(role, outcome string) {
	m.toolCalls.WithLabelValues(role, outcome).Inc()
}
