package api

import (
	"errors"
	"io"
	"net/http"
	"strings"

	"example.com/rostrum/runs"
)

// describe answers with a run, whose output and steps it reads as it sends them.
func (r request) describe(id string, steps bool) error {
	d, err := r.svc.Describe(r.Context(), id, steps)
	if err != nil {
		return err
	}
	return r.streamJSON(func(b *body) error {
		err := b.open(struct {
			runs.Run
			Output hidden `json:"output,omitempty"`
		}{Run: d.Run}, "output")
		if err == nil {
			err = r.svc.WriteOutput(r.Context(), b, d.Output, 0)
		}
		if err != nil || d.Steps == nil {
			return b.close(err)
		}
		_, _ = b.WriteString(`,"steps":`)
		return b.close(b.list(func(l *list) error {
			return d.Steps.Each(r.Context(), func(step *runs.Step) error { return l.add(step) })
		}))
	})
}

// hidden is a field that is never encoded, and hides an embedded one of the same name.
type hidden *struct{}

// rows sends only the pages of a run's steps that differ from the caller's.
func (a *api) rows(r request, id string) error {
	poll, err := r.svc.Poll(r.Context(), id, strings.Split(r.URL.Query().Get("have"), "."))
	if err != nil {
		return err
	}
	return r.streamJSON(func(b *body) error {
		if err := b.open(map[string]any{"run": poll.Run}, "pages"); err != nil {
			return err
		}
		return b.close(b.list(func(l *list) error {
			return poll.Each(r.Context(), func(tag string, steps []byte) error {
				l.next()
				_, _ = l.WriteString(`{"tag":"` + tag + `"`)
				if steps != nil {
					_, _ = l.WriteString(`,"steps":`)
					_, _ = l.Write(steps)
				}
				return l.close(nil)
			})
		}))
	})
}

var errPageFull = errors.New("the page is full")

func (a *api) logs(r request, run string) error {
	step := r.URL.Query().Get("step")
	if step == "" {
		return problem(http.StatusBadRequest, "name the step: ?step=ID")
	}
	after, err := r.after()
	if err != nil {
		return err
	}
	room, err := r.limit()
	if err != nil {
		return err
	}
	return r.streamList(func(l *list) error {
		err := r.svc.Logs(r.Context(), run, step, after, func(log runs.Log, text func(io.Writer) error) error {
			if text == nil {
				return l.add(log) // it has no seq for a later page to start from
			}
			if room--; room < 0 {
				return errPageFull
			}
			l.next()
			err := l.open(struct {
				runs.Log
				Text hidden `json:"text,omitempty"`
			}{Log: log}, "text")
			if err == nil {
				err = text(l)
			}
			return l.close(err)
		})
		if errors.Is(err, errPageFull) {
			return nil
		}
		return err
	})
}
