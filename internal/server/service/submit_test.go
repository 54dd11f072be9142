package service_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/testing/bustest"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// failsSecond is a stream whose second append fails.
type failsSecond struct {
	store.Stream
	appends atomic.Int32
}

func (s *failsSecond) AppendOnce(ctx context.Context, records ...store.Record) error {
	if s.appends.Add(1) == 2 {
		return errors.New("given up")
	}
	return s.Stream.AppendOnce(ctx, records...)
}

// afterAppend is a stream that calls a function, once that is set, after its next append.
type afterAppend struct {
	store.Stream
	then atomic.Pointer[func()]
}

func (s *afterAppend) AppendOnce(ctx context.Context, records ...store.Record) error {
	err := s.Stream.AppendOnce(ctx, records...)
	if then := s.then.Swap(nil); then != nil {
		(*then)()
	}
	return err
}

// No run would have the sender's text, so no prune could erase it.
func TestDeliveryWhosePlanIsDisabledMeanwhileLeavesNothing(t *testing.T) {
	const source = `{name: job, inputs: {text: {}}, steps: [], on: {webhook: {verify: token, secret_env: ROSTRUM_HOOK_TEST, inputs: {text: "${{ event.body }}"}}}}`
	t.Setenv("ROSTRUM_HOOK_TEST", "made-up")
	ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
	storage := bustest.Storage(t, cfg)
	blobs := &afterAppend{Stream: storage.Blobs.Stream}
	storage.Blobs.Stream = blobs
	svc := ownJournal(t, cfg, storage)
	expect.Must(svc.ApplyPlan(ctx, expect.Must(plan.Parse("plan.yaml", []byte(source))), []byte(source), "admin"))
	before := expect.Must(blobs.Last(ctx))

	blobs.then.Store(new(func() { expect.Must(svc.EnablePlan(ctx, "job", false, "admin")) }))
	read := func() (plan.Event, bool, error) {
		return plan.Event{Body: jsonv.Must(strings.Repeat("x", ledger.MaxInline))}, false, nil
	}
	_, err := svc.Deliver("job", ledger.Webhook{Verify: "token", SecretEnv: "ROSTRUM_HOOK_TEST"}, core.Delivery{Read: read})
	expect.Error(t, err, "takes no deliveries")
	left, _, err := blobs.Next(ctx, "", before+1)
	expect.NoError(t, err)
	expect.Equal(t, left, 0)
}

// A local run chooses its id, and sends its submission again if it gets no answer.
func TestSubmissionThatIsRepeatedUnderItsIDStoresItsBlobsAgain(t *testing.T) {
	t.Parallel()
	ctx, cfg := t.Context(), bustest.Start(t, 1).Config()
	storage := bustest.Storage(t, cfg)
	storage.Blobs.Stream = &failsSecond{Stream: storage.Blobs.Stream}
	svc, long := ownJournal(t, cfg, storage), strings.Repeat("x", ledger.MaxInline)
	p := expect.Must(plan.Parse("plan.yaml", []byte("inputs: {text: {type: string}}\nsteps: []\ndescription: "+long)))
	next := engine.Submission{Submission: runs.Submission{Inputs: runs.Inputs{"text": long}}, Parsed: p, ID: runs.NewID()}

	_, _, err := svc.Submit(ctx, next, false)
	expect.Error(t, err, "given up")
	_, _, err = svc.Submit(ctx, next, false)
	expect.NoError(t, err)
	_, err = storage.Blobs.Get(ctx, next.ID, ledger.Digest(p.Stored()))
	expect.NoError(t, err)
}
