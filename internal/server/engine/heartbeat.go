package engine

import (
	"unicode/utf8"

	"example.com/rostrum/bus/wire"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// progress is what heartbeats have brought of a running attempt: its status, and the end of its log.
type progress struct {
	status string
	text   []byte
	end    int64
}

// maxLiveLog bounds the memory that each running attempt takes.
const maxLiveLog = 32 << 10

// takeBeat takes in a heartbeat. Parts of the log may overlap, skip
// ahead or arrive out of order.
func (t *task) takeBeat(b wire.Beat) {
	if t.live == nil {
		t.live = new(progress)
	}
	if status := clip(b.Status); status != t.live.status {
		t.live.status = status
		t.row.changed()
	}
	l, fresh := t.live, b.LogEnd-t.live.end
	switch {
	case fresh <= 0:
		return
	case fresh > int64(len(b.Log)):
		l.text = b.Log
	default:
		l.text = append(l.text, b.Log[int64(len(b.Log))-fresh:]...)
	}
	l.text, l.end = l.text[max(0, len(l.text)-maxLiveLog):], b.LogEnd
}

func (d *decision) logSoFar(t *task) *ledger.Value {
	if t.live == nil || len(t.live.text) == 0 {
		return nil
	}
	return d.text(string(t.live.text))
}

// Logs returns the ends of the logs of the running attempts of a step and its items, and where the ledger has the others.
func (r *Run) Logs(step string) (live []runs.Log, ended Span, err error) {
	err = r.guard(func() error {
		w, err := r.find(step)
		if err != nil {
			return err
		}
		ended = w.logs
		for t := range w.attempts {
			if t.live != nil && len(t.live.text) > 0 {
				live = append(live, t.liveLog())
			}
		}
		return nil
	})
	return live, ended, err
}

func (t *task) liveLog() runs.Log {
	// Half a character would change length in JSON, and so put a follower's offsets out.
	text := t.live.text
	for len(text) > 0 && !utf8.RuneStart(text[0]) {
		text = text[1:]
	}
	return runs.Log{
		Step: t.row.id, Review: t.reviewID(), Attempt: t.attempts, Executor: t.executor, Text: string(text),
		Live: true, Offset: t.live.end - int64(len(text)), Consult: t.asker != nil,
	}
}
