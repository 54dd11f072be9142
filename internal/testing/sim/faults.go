package sim

import "time"

// Kind is a fault, or a sign that faults have mattered.
type Kind string

// Tally counts what happened.
type Tally map[Kind]int

// Faults lists all that is injected.
var Faults []Kind

// Effects lists all that the faults should lead to.
var Effects []Kind

func newKind(list *[]Kind, kind Kind) Kind {
	*list = append(*list, kind)
	return kind
}

// The faults.
var (
	MessageDropped     = newKind(&Faults, "message dropped")
	MessageDuplicated  = newKind(&Faults, "message duplicated")
	MessageDelayed     = newKind(&Faults, "message delayed")
	RequestDropped     = newKind(&Faults, "storage request dropped")
	WriteDelayed       = newKind(&Faults, "write delayed past its timeout")
	AckLost            = newKind(&Faults, "write's acknowledgement lost")
	SpuriousConflict   = newKind(&Faults, "conflict with nothing stored")
	GaveUp             = newKind(&Faults, "writer gave up")
	StruckMidGroup     = newKind(&Faults, "writer struck within a group")
	RashTakeover       = newKind(&Faults, "takeover from a healthy owner")
	BeaconsLost        = newKind(&Faults, "beacons lost for a time")
	OrchestratorKilled = newKind(&Faults, "orchestrator killed")
	OrchestratorFrozen = newKind(&Faults, "orchestrator frozen")
	OrchestratorCut    = newKind(&Faults, "orchestrator cut off")
	ExecutorKilled     = newKind(&Faults, "executor killed")
	ExecutorFrozen     = newKind(&Faults, "executor frozen")
	ExecutorCut        = newKind(&Faults, "executor cut off")
	ExecutorDrained    = newKind(&Faults, "executor drained")
	ExecutorSick       = newKind(&Faults, "executor sick for a time")
	ExecutorUnfit      = newKind(&Faults, "executor unfit to start a task")
	TaskKills          = newKind(&Faults, "task that always kills its executor")
	QueueLost          = newKind(&Faults, "queue lost with offers in it")
)

// What the faults led to.
var (
	MessageReordered     = newKind(&Effects, "message overtaken")
	LandedLate           = newKind(&Effects, "append landed after its timeout")
	LandedAfterDeath     = newKind(&Effects, "append landed after its writer ended")
	OwnConflict          = newKind(&Effects, "conflict with the writer's own frame")
	Fenced               = newKind(&Effects, "owner fenced")
	Takeover             = newKind(&Effects, "takeover")
	DeposedAsked         = newKind(&Effects, "deposed owner given an input")
	GroupSplit           = newKind(&Effects, "group of events split over frames")
	GroupCutShort        = newKind(&Effects, "group cut short")
	Trimmed              = newKind(&Effects, "trim")
	OvertakenByTrim      = newKind(&Effects, "standby overtaken by a trim")
	Adopted              = newKind(&Effects, "result taken for an earlier owner's grant")
	GrantRepeated        = newKind(&Effects, "grant repeated")
	ReportRepeated       = newKind(&Effects, "report repeated")
	Relayed              = newKind(&Effects, "task granted with a report")
	RelayRepeated        = newKind(&Effects, "grant repeated with its report")
	ClaimedOverdue       = newKind(&Effects, "overdue offer claimed")
	StaleReport          = newKind(&Effects, "stale report")
	StaleRival           = newKind(&Effects, "stale report while another attempt ran")
	AttemptLost          = newKind(&Effects, "attempt lost")
	AttemptReleased      = newKind(&Effects, "attempt released")
	RanAlone             = newKind(&Effects, "attempt made alone")
	LossExcused          = newKind(&Effects, "loss excused by progress")
	KeyFoundLive         = newKind(&Effects, "submit key found in memory")
	KeyFoundArchived     = newKind(&Effects, "submit key found in HISTORY")
	ReplyRefused         = newKind(&Effects, "reply to a closed question")
	ConfirmedUnknown     = newKind(&Effects, "unknown, with ownership confirmed")
	ChildByPlan          = newKind(&Effects, "child of a plan step")
	ChildByHandler       = newKind(&Effects, "child of a delegation")
	ChildStopped         = newKind(&Effects, "child cancelled")
	Consulted            = newKind(&Effects, "question put to a role")
	RecordRepeated       = newKind(&Effects, "record repeated")
	CheckpointsResumed   = newKind(&Effects, "attempt carried on from checkpoints")
	CallWithheld         = newKind(&Effects, "model call withheld at a limit or a pause")
	CallCrowded          = newKind(&Effects, "model call kept waiting for others to settle")
	SettledAfterTakeover = newKind(&Effects, "reservation settled under a later owner")
	ReservationLost      = newKind(&Effects, "reservation counted as spent")
	ReservationReplaced  = newKind(&Effects, "that replaced by a late report")
	LateBelow            = newKind(&Effects, "late usage of a child that has ended")
	RoleWaited           = newKind(&Effects, "role waiting for its provider")
	TriedNow             = newKind(&Effects, "wait ended by a person")
	ReplayCompared       = newKind(&Effects, "memory compared with a replay")
)

// What comes of running unattended.
var (
	InstantFired          = newKind(&Effects, "schedule's instant fired")
	InstantCaughtUp       = newKind(&Effects, "instant caught up after an outage")
	InstantMissed         = newKind(&Effects, "instant left out after an outage")
	InstantOverlapped     = newKind(&Effects, "instant skipped for an unfinished run")
	InstantInherited      = newKind(&Effects, "schedule carried on by a new revision")
	PlanEnabledAgain      = newKind(&Effects, "plan enabled again")
	PlanRemoved           = newKind(&Effects, "plan removed")
	DeliveryRepeated      = newKind(&Effects, "delivery repeated")
	DeliveryFoundArchived = newKind(&Effects, "delivery repeated after its run was archived")
	DeliveryRefused       = newKind(&Effects, "delivery to a plan that takes none")
	SleptThroughTakeover  = newKind(&Effects, "sleep ended under a later owner")
	SignalEarly           = newKind(&Effects, "signal kept until its step waited")
	SignalAfterTakeover   = newKind(&Effects, "signal taken under a later owner")
	SignalRepeated        = newKind(&Effects, "signal repeated with its key")
	SignalKeyMisused      = newKind(&Effects, "signal's key used for another value")
	SignalToChild         = newKind(&Effects, "signal taken by an inline child")
	WaitTimedOut          = newKind(&Effects, "wait for a signal timed out")
	KeyHandedOn           = newKind(&Effects, "key taken after a wait")
	KeyAfterTakeover      = newKind(&Effects, "key taken under a later owner")
	KeyAfterStop          = newKind(&Effects, "key taken once a cancelled attempt had stopped")
	KeyShared             = newKind(&Effects, "key with several holders")
	KeyByPriority         = newKind(&Effects, "key taken before an older waiter, by priority")
	KeyPassedPaused       = newKind(&Effects, "paused waiter passed over")
	KeyReentered          = newKind(&Effects, "key entered under its holder")
	KeyCycle              = newKind(&Effects, "wait that would close a cycle of keys")
	KeyDisplaced          = newKind(&Effects, "run cancelled by a newcomer to its key")
	BudgetSetLate         = newKind(&Effects, "budget set after some of its period's spending")
	CountedAfterEnd       = newKind(&Effects, "spending corrected after its run's end")
	BudgetWaited          = newKind(&Effects, "task waiting at a budget")
	BudgetRaised          = newKind(&Effects, "that wait ended within the period")
	BudgetRenewed         = newKind(&Effects, "that wait ended by the next period")
)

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
	case x.sick == "" && w.strikes(ExecutorSick, 4):
		x.fallSick(length)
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
