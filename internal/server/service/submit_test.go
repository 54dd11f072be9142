package service_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"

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
