package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"example.com/rostrum/runs"
)

// QuestionOptions picks a page of the open questions.
type QuestionOptions struct {
	// Run, if set, keeps those of a run and its descendants, and Step those of one of its own steps or items.
	Run, Step string
	// After is the Cursor of the last question of the page before. Or else Offset is how many to leave out.
	After  string
	Offset int
	// Limit is the size of the page. Default 100.
	Limit int
}

const questionPage = 100

// ListQuestions returns a page of the open questions, oldest first. A run's OpenQuestions says how many it has.
func (c *Client) ListQuestions(ctx context.Context, opts QuestionOptions) ([]runs.Question, error) {
	return call[[]runs.Question](ctx, c, http.MethodGet, "/v1/questions", opts.query(), nil)
}

func (o QuestionOptions) query() url.Values {
	return url.Values{
		"run": {o.Run}, "step": {o.Step}, "after": {o.After},
		"offset": {strconv.Itoa(o.Offset)}, "limit": {strconv.Itoa(cmp.Or(o.Limit, questionPage))},
	}
}

// ReadQuestions is Questions one at a time, and asks for them in pages. An error is the last thing it yields.
func (c *Client) ReadQuestions(ctx context.Context, run string) iter.Seq2[runs.Question, error] {
	return func(yield func(runs.Question, error) bool) {
		for opts := (QuestionOptions{Run: run, Limit: 10 * questionPage}); ; {
			count := 0
			for q, err := range elements[runs.Question](ctx, c, "/v1/questions", opts.query()) {
				if !yield(q, err) || err != nil {
					return
				}
				count, opts.After = count+1, q.Cursor()
			}
			if count != opts.Limit {
				return
			}
		}
	}
}

// CountQuestions returns how many questions are open in a run and its descendants, or in all runs if run is empty.
func (c *Client) CountQuestions(ctx context.Context, run string) (int, error) {
	type counted struct {
		Open int `json:"open_questions"`
	}
	path, query := "/v1/overview", url.Values{"limit": {"0"}}
	if run != "" {
		path, query = runPath(run, ""), url.Values{"steps": {"false"}}
	}
	found, err := call[counted](ctx, c, http.MethodGet, path, query, nil)
	return found.Open, err
}

// Question returns a question that is open. For any other the error's Status is 404.
func (c *Client) Question(ctx context.Context, id string) (*runs.Question, error) {
	return call[*runs.Question](ctx, c, http.MethodGet, "/v1/questions/"+segment(id), nil, nil)
}

// ReadLogs is Logs one at a time, less those whose Seq is from 1 to after. An error is the last thing it yields.
func (c *Client) ReadLogs(ctx context.Context, run, step string, after uint64) iter.Seq2[runs.Log, error] {
	return elements[runs.Log](ctx, c, runPath(run, "/logs"), url.Values{"step": {step}, "after": {strconv.FormatUint(after, 10)}})
}

// elements decodes an answer that is a list as it comes.
func elements[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		body, err := c.open(ctx, http.MethodGet, path, query, nil)
		if err != nil {
			yield(*new(T), err)
			return
		}
		defer body.Close()
		decoder := json.NewDecoder(body)
		start, err := decoder.Token()
		if err == nil && start != json.Delim('[') {
			err = fmt.Errorf("%s didn't answer as Rostrum does", c.server)
		}
		for err == nil && decoder.More() {
			var element T
			if err = decoder.Decode(&element); err == nil && !yield(element, nil) {
				return
			}
		}
		if err == nil {
			_, err = decoder.Token() // More is false after a failure too
		}
		if err == nil {
			_, err = io.Copy(io.Discard, body) // so that the connection can be used again
		} else if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		if err != nil {
			yield(*new(T), err)
		}
	}
}

// Poller fetches a run again and again, at the cost of the steps that have changed. It is not safe for concurrent use.
type Poller struct {
	// Run is replaced by the run's id at the first answer.
	Run string

	pages []rowPage
}

type rowPage struct {
	Tag   string      `json:"tag"`
	Steps []runs.Step `json:"steps"`
}

// Poll returns the run with its steps, and without its output.
func (p *Poller) Poll(ctx context.Context, c *Client) (*Run, error) {
	tags := make([]string, len(p.pages))
	for i, page := range p.pages {
		tags[i] = page.Tag
	}
	type rows struct {
		Run   Run       `json:"run"`
		Pages []rowPage `json:"pages"`
	}
	now, err := call[rows](ctx, c, http.MethodGet, runPath(p.Run, "/rows"), url.Values{"have": {strings.Join(tags, ".")}}, nil)
	if err != nil {
		return nil, err
	}
	steps := make([][]runs.Step, len(now.Pages))
	for i := range now.Pages {
		if now.Pages[i].Steps == nil && i < len(p.pages) {
			now.Pages[i].Steps = p.pages[i].Steps
		}
		steps[i] = now.Pages[i].Steps
	}
	p.Run, p.pages, now.Run.Steps = now.Run.ID, now.Pages, slices.Concat(steps...)
	return &now.Run, nil
}
