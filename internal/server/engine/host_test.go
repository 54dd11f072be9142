package engine_test

import (
	"crypto/ed25519"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/scheduler"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/testing/audit"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/internal/testing/sim"
	"example.com/rostrum/internal/testing/viewtest"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

const lease = 15 * time.Second

var (
	epoch   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	sealKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
)

// host stands in for the service around an engine: it owns the clock and the
// storage, and audits every line that it commits.
type host struct {
	polls   viewtest.Polls
	t       *testing.T
	engine  *engine.Engine
	now     time.Time
	slots   int
	sick    string // x1's fault
	roles   map[string]bool
	locals  map[string]string
	dormant string // a run that the engine doesn't drive
	blobs   sim.Blobs
	runs    []string
	lines   map[string][][]byte
	audits  audit.Forest
	roots   int
	system  system.System // for the budgets

	share    int
	slowJobs bool
}

func newHost(t *testing.T) *host {
	h := &host{t: t, now: epoch, slots: 16, roles: map[string]bool{}, blobs: sim.Blobs{}, lines: map[string][][]byte{}, audits: map[string]*audit.Run{}}
	h.engine = h.replay()
	return h
}

// replay returns an engine that has taken over from the committed lines alone.
func (h *host) replay() *engine.Engine {
	dormant := h.dormant
	e := engine.New(engine.Config{
		Lease: lease, Key: sealKey, Blobs: h.blobs, Locals: h.locals, Share: h.share,
		Drives: func(run string) bool { return run != dormant },
	})
	for _, id := range h.runs {
		e.Follow(id, h.lines[id])
	}
	e.SetBudgets(h.now, h.system.Spent, h.system.Budgets()...)
	e.TakeOver(h.now)
	e.Tick(h.now)
	h.register(e)
	return e
}

// register has executor x1 serve every role that has had a task ready.
func (h *host) register(e *engine.Engine) {
	for role := range e.Scheduler().Backlog() {
		h.roles[role] = true
	}
	for role := range h.roles {
		e.Scheduler().Register(h.registration(role))
	}
}

func (h *host) registration(role string) scheduler.Registration {
	if h.sick != "" {
		return scheduler.Registration{Name: "x1", Role: role, Sick: h.sick}
	}
	return scheduler.Registration{Name: "x1", Role: role, RoleSlots: h.slots, Expires: h.now.Add(lease)}
}

// restore leaves the committed lines as a backup and its restore would, and takes over from them.
func (h *host) restore() {
	for _, id := range h.runs {
		if a := h.audits[id]; !a.Sealed {
			chain := ledger.ChainAt(ledger.Tip{Run: id, Seq: a.Seq, Hash: a.Hash})
			line := chain.Append(&ledger.Event{Time: h.now, Run: id, Type: ledger.RunRestored})
			if _, err := a.Read(line); err != nil {
				h.t.Fatal(err)
			}
			h.lines[id] = append(h.lines[id], line)
		}
	}
	h.engine = h.replay()
}

func (h *host) submit(source string) string {
	p, err := plan.Parse("plan.yaml", []byte(source))
	if err != nil {
		h.t.Fatalf("%v\n%s", err, source)
	}
	h.roots++
	id := fmt.Sprint("r", h.roots)
	h.runs, h.audits[id] = append(h.runs, id), audit.New(p)
	s := engine.Submission{ID: id, Parsed: p}
	expect.NoError(h.t, s.Bind(nil))
	if _, err := h.engine.Submit(h.now, s); err != nil {
		h.t.Fatal(err)
	}
	return id
}

// advance moves the clock, firing each timer at its own time.
func (h *host) advance(d time.Duration) {
	end := h.now.Add(d)
	for due := h.engine.Due(); !due.IsZero() && !due.After(end); due = h.engine.Due() {
		if due.After(h.now) {
			h.now = due
		}
		h.engine.Tick(h.now)
	}
	h.now = end
}

// flush lets jobs take no time, unless the test does them itself.
func (h *host) flush(e *engine.Engine) engine.Batch {
	for more := !h.slowJobs; more; {
		more = h.doJobs(e)
	}
	h.register(e)
	return e.Flush()
}

func (h *host) doJobs(e *engine.Engine) bool {
	jobs := e.Jobs()
	for _, job := range jobs {
		job.Do()
		e.Finish(h.now, job)
	}
	return len(jobs) > 0
}

func (h *host) commit() (engine.Batch, []ledger.Event) {
	batch := h.flush(h.engine)
	h.system.Account(batch.Accounts, false)
	events := h.decode(batch)
	for _, entry := range batch.Entries {
		if have := uint64(len(h.lines[entry.Run])); entry.First != have+1 {
			h.t.Fatalf("an entry of run %s starts at line %d, after %d lines", entry.Run, entry.First, have)
		}
		if h.audits[entry.Run] == nil {
			h.runs, h.audits[entry.Run] = append(h.runs, entry.Run), audit.New(h.engine.Run(entry.Run).Plan())
		}
		h.lines[entry.Run] = append(h.lines[entry.Run], entry.Lines...)
		for _, line := range entry.Lines {
			if _, err := h.audits[entry.Run].Read(line); err != nil {
				h.t.Fatalf("%v\n%s", err, h.history(entry.Run))
			}
		}
	}
	for _, entry := range batch.Entries {
		if err := h.audits.Check(entry.Run); err != nil && len(batch.SetAside) == 0 {
			h.t.Fatalf("%v\n%s", err, h.history(entry.Run))
		}
	}
	expect.NoError(h.t, h.audits.CheckAlone())
	h.checkCensus()
	for _, e := range events {
		for _, v := range e.Blobs() {
			if data, _ := h.blobs.Get(h.engine.Run(e.Run).BlobOwner(), v); ledger.Digest(data) != v.SHA256 {
				h.t.Fatalf("run %s, line %d names a blob that was not handed over", e.Run, e.Seq)
			}
		}
	}
	for _, summary := range batch.Ended {
		proof, err := ledger.Verify(h.lines[summary.Run])
		if err != nil || !proof.Signer.Equal(sealKey.Public()) {
			h.t.Fatalf("the ledger of run %s has no valid seal: %v", summary.Run, err)
		}
	}
	return batch, events
}

// offersAlone returns what the next pulses would tell the given executors to claim.
func (h *host) offersAlone(to ...wire.Sender) (offers []wire.Offer) {
	for _, sender := range to {
		if a := h.engine.Scheduler().OfferAlone(sender); a != nil {
			offers = append(offers, wire.Offer{Role: sender.Role, Assignment: *a})
		}
	}
	return offers
}

func (h *host) decode(batch engine.Batch) (events []ledger.Event) {
	for _, entry := range batch.Entries {
		events = append(events, h.decodeLines(entry.Lines)...)
	}
	return events
}

func (h *host) decodeLines(lines [][]byte) []ledger.Event {
	events := make([]ledger.Event, len(lines))
	for i, line := range lines {
		expect.NoError(h.t, json.Unmarshal(line, &events[i]))
	}
	return events
}

func (h *host) history(run string) (text string) {
	text = string(h.audits[run].Plan.Stored()) + "\n"
	for _, e := range h.decodeLines(h.lines[run]) {
		text += fmt.Sprintln(e.Seq, e.Time.Sub(epoch), showEvent(e))
	}
	return text
}

// views is all that a user can see of the runs through e.
func (h *host) views(e *engine.Engine) string {
	all := []any{e.Scheduler().Backlog(), h.questionsOf(e, nil)}
	for _, id := range h.runs {
		all = append(all, e.View(e.Run(id), true))
	}
	return showJSON(all)
}

// questionsOf returns a run's own open questions, or those of all runs if r is nil.
func (h *host) questionsOf(e *engine.Engine, r *engine.Run) []runs.Question {
	return expect.Must(viewtest.Questions(e, r, h.blobs))
}

func (h *host) taskName(id wire.TaskID) string { return h.audits[id.Run].TaskName(id) }

func (h *host) allEnded() bool {
	return !slices.ContainsFunc(h.runs, func(id string) bool { return !h.audits[id].Sealed })
}

// attempt is a claim as its executor holds it.
type attempt struct {
	from  wire.Sender
	claim wire.Claim
}
