package engine_test

import (
	"testing"
	"time"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

func TestALongLineForAKeyIsTakenAShareAtATime(t *testing.T) {
	const waiters = 40
	for name, release := range map[string]func(h *host, holder string){
		"runs that end as soon as they start": func(h *host, holder string) {
			expect.NoError(h.t, h.engine.Cancel(h.now, h.engine.Run(holder), "", "ann"))
		},
		"runs that a newcomer cancels": func(h *host, _ string) {
			h.submit(`{concurrency: {key: k, cancel: true}, steps: [{id: a, role: red, if: false}]}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t)
			h.share = 2500
			h.engine = h.replay()
			holder := h.submit(`{concurrency: {key: k}, steps: [{id: a, sleep: 1h}]}`)
			for range waiters {
				h.submit(`{concurrency: {key: k}, steps: [{id: a, role: red, if: false}]}`)
			}
			h.commit()
			h.advance(time.Second)
			release(h, holder)
			for commits := 0; !h.allEnded(); commits++ {
				if commits == 3 {
					h.engine = h.replay() // what is postponed is not stored
				}
				if !h.engine.HasWork() {
					t.Fatal("the line has stopped")
				}
				_, events := h.commit()
				sealed := 0
				for _, e := range events {
					if e.Type == ledger.RunSealed {
						sealed++
					}
				}
				if sealed > waiters/4 {
					t.Fatalf("one commit ends %d runs", sealed)
				}
			}
		})
	}
}
