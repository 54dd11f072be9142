package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/base/pack"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
)

// witness audits each record as it lands in the journal, and so knows what is
// committed before any orchestrator does. It reads frames by itself, so that a
// fault in the store's reading can't hide one in its writing.
type witness struct {
	w       *world
	writers map[string]*orchestrator
	plans   map[string]*plan.Plan // by submit key

	owner    string
	retired  map[string]bool
	parts    int
	gathered []byte
	// unannounced counts the events of a group, less the notifications that it queues for them.
	unannounced int

	anyAlone bool // an attempt has had to run alone
	// starts are those of the group that is being read.
	resets, starts []reset

	system   ledger.Chain
	runs     map[string]*witnessed
	forest   audit.Forest
	order    []*witnessed
	keys     map[string]string // the run of each submit key
	claims   map[string]*claimed
	answered map[string]string // the actor, by question
	progress time.Duration     // when a ledger last grew

	group []*committed // the events of the one that is being read
	// overtaken were waiting for a signal that went to a later step. That is right only for one that was being stopped.
	overtaken map[*audit.Row]bool
	keyHolds
	accounts
	triggers
}

// committed is an event, with what the witness made of it.
type committed struct {
	ledger.Event
	// run is nil for the System ledger. task and claim are nil unless the event is about one.
	run   *witnessed
	task  *audit.Task
	claim *claimed
	// reserves is the change in what its run has reserved.
	reserves ledger.Amount
}

// witnessed is a run as the journal has it.
type witnessed struct {
	*audit.Run
	id        string
	lines     [][]byte
	toggles   int // pauses and resumes
	pauses    []outage
	ended     time.Time
	cancelled bool
	// latest is the claim of each task's latest attempt.
	latest   map[string]*claimed
	attempts map[string]*claimed // by task and number
	roles    map[string]string   // by task

	billed int64 // tokens, with those of its descendants
	// short says that its own limit has paused the tree, and awaitsCall that its last pause was for a call that didn't fit.
	short, awaitsCall bool

	inline    bool // its plan is written out in its parent's
	waitSteps []*plan.Step
	atBudget  map[*audit.Task]time.Time // the end of the period for which each waits

	// These are a root's, for its whole tree. owed is what it has spent, until the System ledger has that.
	reserved  ledger.Amount
	owed      *ledger.Amount
	uncounted bool // it ended under no budget, with calls that had not reported
}

// claimed is an attempt that the ledger has started.
type claimed struct {
	nonce, owner  string
	started, lost time.Time
	run           *witnessed
	step          string
	task          *audit.Task
	grant         wire.Grant
	// report is what the executor really came to, and taken says that the ledger has it.
	report *wire.Report
	taken  bool

	billed, counted int64         // tokens
	reservedUnder   string        // an owner
	calls           map[int]*call // by reservation
}

func newWitness(w *world) *witness {
	return &witness{
		w: w, writers: map[string]*orchestrator{}, plans: map[string]*plan.Plan{}, retired: map[string]bool{}, forest: audit.Forest{},
		runs: map[string]*witnessed{}, keys: map[string]string{}, claims: map[string]*claimed{}, answered: map[string]string{},
		keyHolds: keyHolds{passedOver: map[*audit.Hold]*audit.Hold{}},
		accounts: accounts{budgets: map[string]*ledger.PeriodBudget{}, reached: map[string]time.Time{}},
		triggers: newTriggers(), overtaken: map[*audit.Row]bool{},
	}
}

func (v *witness) valid(c wire.Claim) bool {
	started := v.claims[c.Nonce]
	return started != nil && started.task.Claim == c.Nonce
}

func (v *witness) frame(seq uint64, record []byte) {
	w := v.w
	var f struct {
		Writer string `json:"writer"`
		Part   int    `json:"part"`
		More   bool   `json:"more"`
		Data   []byte `json:"data"`
	}
	err := pack.Unmarshal(record, &f)
	w.log("frame %d by %s: part %d, more %t, %d bytes", seq, f.Writer, f.Part, f.More, len(f.Data))
	w.require(err == nil, "frame %d: %v", seq, err)
	// A standby may try again after a takeover that it never learned had landed.
	w.require(!v.retired[f.Writer] || !v.writers[f.Writer].serving, "frame %d is by %s, which %s has taken over from", seq, f.Writer, v.owner)
	w.require(f.Part == 0 || f.Part == v.parts && f.Writer == v.owner, "frame %d is part %d of no group", seq, f.Part)
	if f.Writer != v.owner {
		w.note(Takeover, f.Writer)
		v.retired[v.owner], v.retired[f.Writer] = true, false
		v.owner = f.Writer
	}
	if f.Part == 0 && v.parts > 0 {
		w.note(GroupCutShort, "")
		v.parts, v.gathered = 0, nil
	}
	v.parts++
	v.gathered = append(v.gathered, f.Data...)
	if f.More {
		w.strikeMidGroup(v.writers[f.Writer])
		return
	}
	var group struct {
		Entries []store.Entry `json:"entries"`
	}
	err = pack.Unmarshal(v.gathered, &group)
	w.require(err == nil, "the group that ends at frame %d: %v", seq, err)
	if v.parts > 1 && len(group.Entries) > 0 {
		w.note(GroupSplit, "")
	}
	v.parts, v.gathered = 0, nil
	for _, entry := range group.Entries {
		for _, line := range entry.Lines {
			if w.err == nil {
				v.line(entry.Run, line)
			}
		}
	}
	w.require(v.unannounced == 0, "the group that ends at frame %d is %d notifications short", seq, v.unannounced)
	for _, entry := range group.Entries {
		if w.err == nil && entry.Run != ledger.System {
			err := v.forest.Check(entry.Run)
			if w.require(err == nil, "after frame %d: %v", seq, err) {
				v.checkCap(entry.Run)
			}
		}
	}
	v.checkWaits()
	v.readInOrder()
	if v.anyAlone && w.err == nil {
		err := v.forest.CheckAlone()
		w.require(err == nil, "after frame %d: %v", seq, err)
	}
}

// readInOrder is for the rules that span unrelated runs. A group has its events run by run, and not as they happened.
func (v *witness) readInOrder() {
	group := v.group
	v.group = nil
	for _, e := range group { // first, since a run's signal may be taken at the very time that its grandchild starts
		if e.Type == ledger.ChildStarted {
			v.runs[e.Data.Child].inline = e.Data.Reason == "plan" && e.run.Rows[e.Step].Def.Kind == plan.KindPlan
		}
	}
	slices.SortStableFunc(group, func(a, b *committed) int { return a.Time.Compare(b.Time) })
	for _, e := range group {
		switch {
		case v.w.err != nil:
		case e.run == nil:
			v.readBudgets(e)
			v.readPlans(e)
		default:
			v.readKeys(e)
			v.readSignals(e)
			v.readAccounts(e)
			v.readTrigger(e)
		}
	}
}

func (v *witness) line(id string, line []byte) {
	w := v.w
	w.log("  %.260s", line)
	if id == ledger.System {
		e, err := v.system.Accept(line)
		if w.require(err == nil, "%s: %v", id, err) {
			v.group = append(v.group, &committed{Event: *e})
			v.unannounced += map[ledger.Type]int{ledger.BudgetReached: 1, ledger.NotificationQueued: -1}[e.Type]
		}
		return
	}
	run := v.runs[id]
	if run == nil {
		run = v.begin(id, line)
	}
	if run == nil {
		return
	}
	run.lines = append(run.lines, line)
	v.progress = w.Elapsed
	reserved := run.Reserving()
	e, err := run.Read(line)
	if !w.require(err == nil, "%v", err) {
		return
	}
	if isAnnounced(run, e) {
		v.unannounced++
	}
	task := audit.TaskOf(e)
	switch e.Type {
	case ledger.RunPaused:
		run.toggles, run.pauses = run.toggles+1, append(run.pauses, outage{from: e.Time})
	case ledger.RunResumed:
		run.toggles++
		for i, pause := range run.pauses {
			run.pauses[i].to = cmp.Or(pause.to, e.Time)
		}
	case ledger.RunSealed:
		run.ended = e.Time
	case ledger.RunCancelled:
		run.cancelled = true
		if run.Parent != nil {
			w.note(ChildStopped, id)
		}
	case ledger.ChildStarted:
		w.note(map[string]Kind{"plan": ChildByPlan, "handler": ChildByHandler}[e.Data.Reason], e.Data.Child)
	case ledger.ConsultAssigned:
		w.note(Consulted, task)
	case ledger.StepStarted, ledger.ReviewStarted, ledger.ConsultStarted:
		w.require(v.claims[e.Data.Claim] == nil, "claim %s starts twice", e.Data.Claim)
		c := &claimed{nonce: e.Data.Claim, owner: v.owner, started: e.Time, run: run, step: e.Step, task: run.Tasks[task], calls: map[int]*call{}}
		v.claims[c.nonce], run.latest[task], run.attempts[fmt.Sprint(task, "#", e.Attempt)] = c, c, c
		if c.task.Alone() {
			v.anyAlone = true
			w.note(RanAlone, c.nonce)
		}
	case ledger.AttemptLost:
		run.latest[task].lost = e.Time
		v.checkLoss(run.latest[task], e)
	case ledger.ReportStale:
		if e.Data.Kind == "report" {
			w.note(StaleReport, "")
		}
	case ledger.QuestionAnswered:
		v.answered[e.Data.Question] = e.Actor
	case ledger.QuestionAsked:
		w.people.notice(e)
	case ledger.AttemptReleased:
		w.note(AttemptReleased, "")
	}
	c := run.attempts[fmt.Sprint(task, "#", e.Attempt)]
	if e.Type == ledger.UsageLate && e.Data.Child != "" {
		c = v.claims[e.Data.Claim]
	}
	v.group = append(v.group, &committed{e, run, run.Tasks[task], c, run.Reserving().Minus(reserved)})
	v.readSpending(run, c, e)
	v.readWaits(run, e)
	if e.Data.Excused > 0 {
		w.note(LossExcused, task)
	}
	if e.Data.Log != nil { // heartbeats carry none here, so it came with a report
		v.checkResult(run.latest[task], e)
	}
}

// isAnnounced reports whether a webhook tells of an event.
func isAnnounced(run *witnessed, e ledger.Event) bool {
	stops := slices.Contains([]ledger.Type{ledger.RunPaused, ledger.RunSucceeded, ledger.RunFailed, ledger.RunCancelled}, e.Type)
	return stops && run.Parent == nil || e.Type == ledger.QuestionPassed || e.Type == ledger.QuestionAsked && e.Data.Role == ""
}

func (v *witness) begin(id string, line []byte) *witnessed {
	e, err := new(ledger.Chain).Accept(line)
	if !v.w.require(err == nil && e.Type == ledger.RunSubmitted, "run %s doesn't begin with a submission: %v", id, err) {
		return nil
	}
	key := e.Data.Key
	p := v.plans[key]
	if e.Data.Parent != nil || e.Data.Trigger != nil {
		p, err = plan.Load(e.Data.Plan.JSON)
	} else {
		v.w.require(v.keys[key] == "", "%s starts both run %s and run %s", key, v.keys[key], id)
		v.keys[key] = id
	}
	if !v.w.require(p != nil, "run %s has no plan that was submitted or can be read: %v", id, err) {
		return nil
	}
	run := &witnessed{
		Run: audit.New(p), id: id, latest: map[string]*claimed{}, attempts: map[string]*claimed{}, roles: map[string]string{},
		waitSteps: waitSteps(p), atBudget: map[*audit.Task]time.Time{},
	}
	v.runs[id], v.forest[id] = run, run.Run
	v.order = append(v.order, run)
	return run
}

// checkResult compares what the ledger took with what the holder of the claim really reported.
func (v *witness) checkResult(c *claimed, e ledger.Event) {
	w := v.w
	its := c.report != nil && string(e.Data.Log.JSON) == strconv.Quote(c.report.Log)
	if !w.require(its, "run %s, line %d takes the report of %.8s for that of the valid claim, %s", e.Run, e.Seq, e.Data.Log.JSON, c.nonce) {
		return
	}
	w.require(!c.taken, "report %s is taken twice", c.nonce)
	if e.Type == ledger.StepSucceeded || e.Type == ledger.StepProposed {
		w.require(e.Data.Output.Digest() == ledger.Digest(c.report.Output), "report %s had another output", c.nonce)
	}
	c.taken = true
	if c.owner != v.owner {
		w.note(Adopted, c.nonce)
	}
}

// checkLoss requires a whole lease of silence, all of which the owner was there to hear, or else the executor's own word.
func (v *witness) checkLoss(c *claimed, e ledger.Event) {
	if c.report != nil && c.report.Outcome == wire.Lost && e.Data.Reason == c.report.Error {
		return // checkResult sees to it, by its log
	}
	w, o := v.w, v.writers[v.owner]
	w.note(AttemptLost, c.nonce)
	began := e.Time.Add(time.Microsecond - lease) // events are stamped in whole microseconds
	heard := slices.ContainsFunc(o.heartbeats[c.nonce], func(at time.Time) bool { return at.After(began) && at.Before(e.Time) })
	w.require(!heard && !o.tookOver.After(began) && !c.started.After(began), "%s gives claim %s up within its lease", o.name, c.nonce)
	for _, out := range o.outages {
		w.require(!out.to.After(began) || out.from.After(e.Time), "%s gives claim %s up after an outage of its own", o.name, c.nonce)
	}
}

// checkOffer requires that nothing is dispatched before its commit.
func (v *witness) checkOffer(offer wire.Offer) {
	var t *audit.Task
	if run := v.runs[offer.Assignment.Task.Run]; run != nil {
		t = run.Tasks[run.TaskName(offer.Assignment.Task)]
	}
	// The task may have been claimed, or have ended, under a later owner.
	assigned := t != nil && (offer.Assignment.Attempt <= t.Attempts || t.Row.Ending != "" || offer.Assignment.Task.Consult || t.Queued && offer.Assignment.Attempt == t.Attempts+1)
	v.w.require(assigned, "%v is offered, and is not in the ledger", offer.Assignment)
}
