package service

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"hash/fnv"
	"slices"
	"strconv"
	"time"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/runs"
)

// atOnce is about how many rows or questions a reader takes in one hold of the lock.
const atOnce = 1024

// Steps reads a run's rows a few pages at a time, so that neither its memory nor its holds of the lock
// grow with the run. The first come from the same moment as the outline, and later ones may be newer.
type Steps struct {
	s       *Service
	run     *engine.Run
	ended   bool
	layout  *engine.Layout
	wanted  []int       // the pages that have yet to be given out
	fetched []runs.Step // the rows of the first of those
	buffer  []runs.Step
}

// fetch is called under the lock.
func (st *Steps) fetch() (err error) {
	size := st.layout.PageSize
	st.buffer = st.buffer[:0]
	for i := 0; err == nil && i < len(st.wanted) && len(st.buffer) < atOnce; i++ {
		st.buffer, err = st.s.core.Engine.AppendRows(st.buffer, st.run, st.layout, st.wanted[i]*size, (st.wanted[i]+1)*size)
	}
	st.fetched = st.buffer
	return err
}

// next returns the next page, which is good until the call after, or nothing at the end.
func (st *Steps) next(ctx context.Context) (page []runs.Step, err error) {
	switch {
	case len(st.wanted) == 0:
		return nil, nil
	case len(st.fetched) > 0:
	case st.ended: // and so there is no commit to wait for
		failure := st.s.doNow(func(time.Time) { err = st.fetch() })
		err = cmp.Or(failure, err)
	default:
		err = st.s.try(ctx, func(time.Time) error { return st.fetch() })
	}
	if err != nil {
		return nil, err
	}
	n := min(len(st.fetched), st.layout.PageSize)
	page, st.fetched, st.wanted = st.fetched[:n], st.fetched[n:], st.wanted[1:]
	return page, nil
}

// Each visits the rows in plan order.
func (st *Steps) Each(ctx context.Context, visit func(*runs.Step) error) error {
	for {
		page, err := st.next(ctx)
		for i := 0; err == nil && i < len(page); i++ {
			err = visit(&page[i])
		}
		if err != nil || len(page) == 0 {
			return err
		}
	}
}

// Description is a run with nothing large in it. Of an output past the limit of one value, it has only the size.
type Description struct {
	Run    runs.Run
	Output engine.Output
	// Steps is nil unless they were asked for, and the run has not been set aside.
	Steps *Steps
}

// Describe is Run for a caller that passes on what it reads.
func (s *Service) Describe(ctx context.Context, id string, steps bool) (Description, error) {
	d, err := s.describe(ctx, id, steps)
	if size := d.Output.Len(); size > jsonv.MaxBytes {
		d.Run.OutputBytes, d.Output.Value = size, nil
	}
	return d, err
}

func (s *Service) describe(ctx context.Context, id string, steps bool) (d Description, err error) {
	with := s.withLive
	if steps {
		with = s.withRun
	}
	err = with(ctx, id, func(_ time.Time, r *engine.Run) error {
		if d.Run = s.outlineOf(r); d.Run.Status == runs.Succeeded {
			d.Output, _ = r.Output("") // it has one
		}
		if !steps || r.Broken() != nil {
			return nil
		}
		layout, versions := s.core.Engine.Layout(r)
		d.Steps = &Steps{s: s, run: r, ended: d.Run.Status.Ended(), layout: layout}
		for page := range versions {
			d.Steps.wanted = append(d.Steps.wanted, page)
		}
		return d.Steps.fetch()
	})
	if !errors.Is(err, errArchived) {
		return d, err
	}
	summary, err := s.summary(ctx, id)
	switch {
	case err != nil:
		return d, err
	case summary.Output != nil && summary.Output.JSON == nil && !summary.Output.IsBlob(): // only its ledger has the parts
		d.Output, err = ReadStep(ctx, s, id, "", (*engine.Run).Output)
	default:
		d.Output = engine.Output{Value: summary.Output, BlobOwner: summary.Parent.BlobOwner(id)}
	}
	d.Run = outline(summary)
	return d, err
}

// outlineOf is called under the lock.
func (s *Service) outlineOf(r *engine.Run) runs.Run {
	run := r.Outline()
	if full := s.room(0); full != nil && run.Status == runs.Running {
		run.Reason, run.Cause = "no attempt can start: "+full.Error(), runs.CauseDiskFull
	}
	return run
}

// pageTags are the digests of a run's pages at its latest poll. They hold nothing of its content, and never change.
type pageTags struct {
	tags     []string
	layout   *engine.Layout
	versions []uint64
	// final says that the run had ended, so the tags hold for any replay of it.
	final  bool
	limits runs.Limits // which a summary lacks
}

// Poll finds which pages of a run's rows differ from those that a caller has.
type Poll struct {
	Run runs.Run

	s     *Service
	have  []string
	now   *pageTags // with no tag for a page that must be read
	steps Steps
}

// Poll costs the pages that have changed since the run's last poll, and those that the caller lacks.
// Tags are digests of content, so they outlast a takeover and need no memory of the caller.
func (s *Service) Poll(ctx context.Context, id string, have []string) (*Poll, error) {
	p := &Poll{s: s, have: have}
	last, known := s.readers.tags.Get(id)
	with := s.withRun
	if known && last.final && slices.Equal(have, last.tags) {
		with = s.withLive // no replay is needed
	}
	err := with(ctx, id, func(_ time.Time, r *engine.Run) error {
		p.Run = s.outlineOf(r)
		layout, versions := s.core.Engine.Layout(r)
		p.now = &pageTags{make([]string, len(versions)), layout, versions, p.Run.Status.Ended(), p.Run.Limits}
		p.steps = Steps{s: s, run: r, ended: p.now.final, layout: layout}
		for i, version := range versions {
			same := known && (last.final || last.layout == layout && last.versions[i] == version)
			if same && p.has(i, last.tags[i]) {
				p.now.tags[i] = last.tags[i]
			} else {
				p.steps.wanted = append(p.steps.wanted, i)
			}
		}
		return p.steps.fetch()
	})
	if !errors.Is(err, errArchived) {
		return p, err
	}
	summary, err := s.summary(ctx, id)
	if err != nil {
		return nil, err
	}
	p.Run, p.now = outline(summary), last
	p.Run.Limits = last.limits
	return p, nil
}

func (p *Poll) has(page int, tag string) bool { return page < len(p.have) && p.have[page] == tag }

// Each visits every page, with its rows as a JSON list, or with nil if the caller has them.
func (p *Poll) Each(ctx context.Context, visit func(tag string, steps []byte) error) error {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	for i, tag := range p.now.tags {
		var steps []byte
		if tag == "" {
			text.Reset()
			page, err := p.steps.next(ctx)
			if err == nil {
				err = encoder.Encode(page)
			}
			if err != nil {
				return err
			}
			hash := fnv.New64a()
			_, _ = hash.Write(text.Bytes())
			tag = strconv.FormatUint(hash.Sum64(), 36)
			if p.now.tags[i] = tag; !p.has(i, tag) {
				steps = bytes.TrimSuffix(text.Bytes(), []byte("\n"))
			}
		}
		if err := visit(tag, steps); err != nil {
			return err
		}
	}
	p.s.readers.tags.Add(p.Run.ID, p.now)
	return nil
}
