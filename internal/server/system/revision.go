package system

import (
	"cmp"
	"fmt"
	"iter"
	"regexp"
	"time"

	"example.com/rostrum/internal/base/cost"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/event"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// MaxPlanBytes bounds a stored plan's source, and its stored form. Each of its runs starts with a copy.
const MaxPlanBytes = 16 << 20

// ErrPlanTooLarge refuses a plan past MaxPlanBytes.
var ErrPlanTooLarge = engine.Refuse(engine.ErrInvalid,
	"the plan is larger than the %d MiB that a stored plan may have: use for_each for steps that repeat, or submit it", MaxPlanBytes>>20)

// planName needs no escaping in a URL or a shell.
var planName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// Revision is one of a stored plan. It never changes, so it may be used without the lock.
// The plan itself is in blobs, which keeps it out of snapshots, and a start from reading it.
type Revision struct {
	event.Revision
	Applied time.Time `json:"applied"`
	By      string    `json:"by,omitempty"`

	loaded cost.Once[loadResult]
}

// Loaded is a revision's plan. Nobody may change it.
type Loaded struct {
	Plan *plan.Plan
	On   plan.Triggers

	stored []byte
}

type loadResult struct {
	*Loaded
	err error
}

// IsLoaded reports whether Load would return at once.
func (r *Revision) IsLoaded() bool { return r.loaded.Done() }

// Load reads the plan at its first call, which must not hold up the core.
func (r *Revision) Load(blobs engine.Blobs) (*Loaded, error) {
	result := r.loaded.Get(nil, 0, func() loadResult {
		l, err := r.load(blobs)
		return loadResult{l, err}
	})
	return result.Loaded, result.err
}

func (r *Revision) load(blobs engine.Blobs) (*Loaded, error) {
	var l Loaded
	var triggers []byte
	var err error
	if l.stored, err = blobs.Get(ledger.System, r.Plan); err == nil && r.Triggers != nil {
		triggers, err = blobs.Get(ledger.System, r.Triggers)
	}
	if err == nil {
		l.Plan, err = plan.LoadShared(l.stored)
	}
	if err == nil {
		l.On, err = plan.LoadTriggers(triggers)
	}
	if err != nil {
		return nil, fmt.Errorf("plan %s: %w", r.Name, err)
	}
	return &l, nil
}

// Submission returns one of the revision, with no inputs yet. It calls Load.
func (r *Revision) Submission(blobs engine.Blobs, kind ledger.TriggerKind) (engine.Submission, error) {
	l, err := r.Load(blobs)
	if err != nil {
		return engine.Submission{}, err
	}
	return r.submission(l, kind), nil
}

func (r *Revision) submission(l *Loaded, kind ledger.TriggerKind) engine.Submission {
	return engine.Submission{Parsed: l.Plan, Stored: l.stored, Trigger: &ledger.Trigger{Plan: r.Name, Revision: r.Number, Kind: kind}}
}

// Submission returns the instant's, bound. It calls Load.
func (in *Instant) Submission(blobs engine.Blobs) (engine.Submission, error) {
	l, err := in.Revision.Load(blobs)
	if err != nil {
		return engine.Submission{}, err
	}
	s := in.Revision.submission(l, ledger.BySchedule)
	s.ID, s.Trigger.Time = in.Run, in.Time
	err = bindInstant(&s, l.On.Schedules[in.Position], in.Time)
	return s, err
}

func bindInstant(s *engine.Submission, schedule *plan.Schedule, at time.Time) error {
	given, err := schedule.Given(nil, at)
	if err != nil {
		return err
	}
	s.Inputs = runs.InputsOf(given)
	return s.Bind(nil)
}

// Prepared is a plan that is fit to be stored.
type Prepared struct {
	revision                 event.Revision
	schedules                []ledger.Schedule
	stored, triggers, source []byte
}

// Prepare checks a plan for storing, and does all of that work which needs no System.
func Prepare(now time.Time, p *plan.Plan, source []byte) (*Prepared, error) {
	next := &Prepared{stored: p.Stored(), triggers: p.On.Stored(), source: source}
	switch {
	case p.Name == "":
		return nil, engine.Refuse(engine.ErrInvalid, "the plan has no name to be stored under: add one, as in `name: nightly`")
	case !planName.MatchString(p.Name):
		return nil, engine.Refuse(engine.ErrInvalid,
			"the name %q can't stand in a URL: a stored plan's has only A-Z, a-z, 0-9, _, - and ., and starts with neither of the last two; "+
				"`title` takes any text", p.Name)
	case p.Workspace != nil && p.Workspace.Path != "":
		return nil, engine.Refuse(engine.ErrInvalid, "the plan's workspace is a path, which the server never opens: give a stored plan's as a url")
	case max(len(source), len(next.stored)+len(next.triggers)) > MaxPlanBytes:
		return nil, ErrPlanTooLarge
	}
	next.revision = event.Revision{Name: p.Name, Plan: ledger.NewBlob(next.stored), Source: ledger.NewBlob(source)}
	if next.triggers != nil {
		next.revision.Triggers = ledger.NewBlob(next.triggers)
	}
	if w := p.On.Webhook; w != nil {
		next.revision.Webhook = &ledger.Webhook{Verify: string(w.Verify), SecretEnv: w.SecretEnv}
	}
	tried := map[string]bool{} // by the digest of their inputs, which many may share
	for i, sc := range p.On.Schedules {
		timer := timerOf(sc)
		if next.schedules = append(next.schedules, timer); tried[timer.Inputs] {
			continue
		}
		tried[timer.Inputs] = true
		// A trial of its next run finds now what would otherwise be refused with nobody watching.
		at, _ := sc.Next(now)
		if err := bindInstant(&engine.Submission{Parsed: p, Stored: next.stored}, sc, cmp.Or(at, now)); err != nil {
			return nil, engine.Refuse(engine.ErrInvalid, "schedule %d, %s, could start no run: %v", i+1, sc, err)
		}
	}
	return next, nil
}

func timerOf(sc *plan.Schedule) ledger.Schedule {
	timer := ledger.Schedule{Timing: ledger.Timing{Cron: sc.Cron, Zone: sc.Zone}, Overlaps: sc.AllowOverlap, NoCatchUp: !sc.CatchUp}
	if sc.Cron == "" {
		timer.Every = time.Duration(sc.Every).String()
	}
	if sc.Inputs != nil {
		timer.Inputs = ledger.Digest(jsonv.Must(sc.Inputs))[:16]
	}
	return timer
}

// Name is the plan's.
func (p *Prepared) Name() string { return p.revision.Name }

// Blobs yields those that its revision will name. A driver may store them, under ledger.System, before ApplyPlan.
func (p *Prepared) Blobs() iter.Seq2[*ledger.Value, []byte] {
	return func(yield func(*ledger.Value, []byte) bool) {
		r := &p.revision
		_ = yield(r.Plan, p.stored) && yield(r.Source, p.source) && r.Triggers != nil && yield(r.Triggers, p.triggers)
	}
}
