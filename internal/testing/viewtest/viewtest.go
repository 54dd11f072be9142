// Package viewtest reads an engine as the API does, and checks what that relies on.
package viewtest

import (
	"bytes"
	"fmt"
	"io"
	"reflect"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// Questions returns a run's own open questions, or those of all runs if r is nil.
func Questions(e *engine.Engine, r *engine.Run, blobs engine.Blobs) ([]runs.Question, error) {
	load := func(v engine.Output) ([]byte, error) {
		var whole bytes.Buffer
		err := ledger.Source{Items: v.Items, Blob: func(w io.Writer, blob *ledger.Value) error {
			data, err := blobs.Get(v.BlobOwner, blob)
			_, _ = w.Write(data)
			return err
		}}.Write(&whole, v.Value)
		return whole.Bytes(), err
	}
	open := []runs.Question{}
	for q := range e.Inbox(r).Questions(engine.Position{}) {
		loaded, err := q.Load(load)
		if err != nil {
			return nil, err
		}
		if r == nil || q.Run == r.ID() {
			open = append(open, loaded)
		}
	}
	return open, nil
}

// Polls has what the last poll of each run saw. The zero value is ready.
type Polls struct{ seen map[string]poll }

type poll struct {
	layout   *engine.Layout
	versions []uint64
	steps    []runs.Step
}

// Check fails if a run's pages are not its rows, or one has changed since the last check though its version has not.
func (p *Polls) Check(e *engine.Engine, r *engine.Run) (err error) {
	if r.Broken() != nil {
		return nil
	}
	var now poll
	now.layout, now.versions = e.Layout(r)
	if now.steps, err = e.AppendRows([]runs.Step{}, r, now.layout, 0, now.layout.Count); err != nil {
		return err
	}
	if whole := e.View(r, true).Steps; !reflect.DeepEqual(now.steps, whole) {
		return fmt.Errorf("its pages have the rows %+v, and not %+v", now.steps, whole)
	}
	if last := p.seen[r.ID()]; last.layout == now.layout {
		for i, step := range now.steps {
			if page := i / now.layout.PageSize; last.versions[page] == now.versions[page] && !reflect.DeepEqual(step, last.steps[i]) {
				return fmt.Errorf("a poll would miss that %+v has become %+v", last.steps[i], step)
			}
		}
	}
	if p.seen == nil {
		p.seen = map[string]poll{}
	}
	p.seen[r.ID()] = now
	return nil
}
