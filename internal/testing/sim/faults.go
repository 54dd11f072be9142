package sim

import "time"

// Kind is a fault, or a sign that faults have mattered.
type Kind string

// Tally counts what happened.
type Tally map[Kind]int

// The faults.
const (
	MessageDropped     Kind = "message dropped"
	MessageDuplicated  Kind = "message duplicated"
	MessageDelayed     Kind = "message delayed"
	RequestDropped     Kind = "storage request dropped"
	WriteDelayed       Kind = "write delayed past its timeout"
	AckLost            Kind = "write's acknowledgement lost"
	SpuriousConflict   Kind = "conflict with nothing stored"
	GaveUp             Kind = "writer gave up"
	StruckMidGroup     Kind = "writer struck within a group"
	RashTakeover       Kind = "takeover from a healthy owner"
	BeaconsLost        Kind = "beacons lost for a time"
	OrchestratorKilled Kind = "orchestrator killed"
	OrchestratorFrozen Kind = "orchestrator frozen"
	OrchestratorCut    Kind = "orchestrator cut off"
	ExecutorKilled     Kind = "executor killed"
	ExecutorFrozen     Kind = "executor frozen"
	ExecutorCut        Kind = "executor cut off"
	ExecutorDrained    Kind = "executor drained"
	QueueLost          Kind = "queue lost with offers in it"
)

// What the faults led to.
const (
	MessageReordered   Kind = "message overtaken"
	LandedLate         Kind = "append landed after its timeout"
	LandedAfterDeath   Kind = "append landed after its writer ended"
	OwnConflict        Kind = "conflict with the writer's own frame"
	Fenced             Kind = "owner fenced"
	Takeover           Kind = "takeover"
	DeposedAsked       Kind = "deposed owner given an input"
	GroupSplit         Kind = "group of events split over frames"
	GroupCutShort      Kind = "group cut short"
	Trimmed            Kind = "trim"
	OvertakenByTrim    Kind = "standby overtaken by a trim"
	Adopted            Kind = "result taken for an earlier owner's grant"
	GrantRepeated      Kind = "grant repeated"
	ReportRepeated     Kind = "report repeated"
	Relayed            Kind = "task granted with a report"
	RelayRepeated      Kind = "grant repeated with its report"
	StaleReport        Kind = "stale report"
	StaleRival         Kind = "stale report while another attempt ran"
	AttemptLost        Kind = "attempt lost"
	AttemptReleased    Kind = "attempt released"
	KeyFoundLive       Kind = "submit key found in memory"
	KeyFoundArchived   Kind = "submit key found in HISTORY"
	ReplyRefused       Kind = "reply to a closed question"
	ConfirmedUnknown   Kind = "unknown, with ownership confirmed"
	ChildByPlan        Kind = "child of a plan step"
	ChildByHandler     Kind = "child of a delegation"
	ChildStopped       Kind = "child cancelled"
	Consulted          Kind = "question put to a role"
	RecordRepeated     Kind = "record repeated"
	CheckpointsResumed Kind = "attempt carried on from checkpoints"
	CallWithheld       Kind = "model call withheld at a limit or a pause"
	ReplayCompared     Kind = "memory compared with a replay"
)

// Faults lists all that is injected.
var Faults = []Kind{
	MessageDropped, MessageDuplicated, MessageDelayed, RequestDropped, WriteDelayed, AckLost, SpuriousConflict, GaveUp,
	StruckMidGroup, RashTakeover, BeaconsLost, OrchestratorKilled, OrchestratorFrozen, OrchestratorCut,
	ExecutorKilled, ExecutorFrozen, ExecutorCut, ExecutorDrained, QueueLost,
}

// Effects lists all that the faults should lead to.
var Effects = []Kind{
	ChildByPlan, ChildByHandler, ChildStopped, Consulted, RecordRepeated, CheckpointsResumed, CallWithheld,
	MessageReordered, LandedLate, LandedAfterDeath, OwnConflict, Fenced, Takeover, DeposedAsked, GroupSplit, GroupCutShort,
	Trimmed, OvertakenByTrim, Adopted, GrantRepeated, ReportRepeated, StaleReport, StaleRival, AttemptLost, AttemptReleased,
	KeyFoundLive, KeyFoundArchived, ReplyRefused, ConfirmedUnknown, ReplayCompared, Relayed, RelayRepeated,
}

func (w *world) note(kind Kind, subject string) {
	w.Tally[kind]++
	w.log("* %s %s", kind, subject)
}

// strikes injects an armed fault once in n times.
func (w *world) strikes(fault Kind, n int) bool {
	if !w.oneIn(n) || !w.armed[fault] {
		return false
	}
	w.note(fault, "")
	return true
}

// faultTime is how long faults go on for.
const faultTime = 30 * time.Second

func (w *world) injectFaults() {
	w.armed = map[Kind]bool{}
	for _, fault := range Faults {
		w.armed[fault] = !w.oneIn(3) || fault == StruckMidGroup // its chances are few enough
	}
	for calm := pick(w, time.Second, 2*time.Second, 4*time.Second); w.Elapsed < faultTime && w.err == nil; {
		w.runFor(w.upTo(calm))
		w.strikeProcess()
	}
}

func (w *world) strikeProcess() {
	o, x := pick(w, w.orchestrators...), pick(w, w.executors...)
	// No outage is so short that an owner's clock could miss it.
	length := time.Second + w.upTo(2*lease)
	victim := o.name
	switch {
	case !o.dead && w.strikes(OrchestratorKilled, 10):
		o.end()
	case w.strikes(OrchestratorFrozen, 10):
		o.freeze(length)
	case w.strikes(OrchestratorCut, 14):
		o.cut(length)
	case w.strikes(BeaconsLost, 10):
		w.noBeaconsUntil = w.Elapsed + length
		victim = "all"
	case !o.serving && w.strikes(RashTakeover, 4):
		o.rash = true
	default:
		victim = w.strikeFleet(x, length)
	}
	if victim != "" {
		w.log("  %s; an outage would last %s", victim, length)
	}
}

func (w *world) strikeFleet(x *executor, length time.Duration) (victim string) {
	switch {
	case len(w.queue.offers) > 0 && w.strikes(QueueLost, 3):
		w.queue.offers = nil
		return ""
	case x.dead:
		return ""
	case w.strikes(ExecutorKilled, 7):
		x.end()
	case w.strikes(ExecutorFrozen, 4):
		x.freeze(length)
	case w.strikes(ExecutorCut, 5):
		x.cut(length)
	case !x.draining && w.strikes(ExecutorDrained, 4):
		x.drain()
	default:
		return ""
	}
	return x.name
}

// strikeMidGroup aims at a moment that is too brief for chance to find.
func (w *world) strikeMidGroup(o *orchestrator) {
	switch {
	case o.dead || !w.strikes(StruckMidGroup, 2):
	case w.oneIn(2):
		o.end()
	default:
		o.freeze(lease)
	}
}
