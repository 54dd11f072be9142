package api_test

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/server/node"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

func (s *server) submit(plan string, args ...any) string {
	s.t.Helper()
	return expect.Must(s.Client.Submit(s.t.Context(), client.Submission{Plan: fmt.Appendf(nil, plan, args...)})).ID
}

func (s *server) awaitQuestions(run string, n int) {
	s.t.Helper()
	expect.Until(s.t, "the questions are open", func() bool { return expect.Must(s.Client.CountQuestions(s.t.Context(), run)) == n })
}

func zeros(n int) []byte { return jsonv.Must(make([]int, n)) }

func TestQuestionsComeInPages(t *testing.T) {
	s := start(t)
	ctx, c := t.Context(), s.Client
	const many = 1100 // more than the server takes at once, and the client asks for
	wide := s.submit(`{"steps": [{"id": "each", "for_each": %s, "ask": "Why?"}]}`, zeros(many))
	s.awaitQuestions(wide, many)
	parent := s.submit(`{"steps": [{"id": "own", "ask": "%s"}, {"id": "below", "plan": {"steps": [{"id": "a", "ask": "How?"}]}}]}`, strings.Repeat("long ", ledger.MaxInline))
	s.awaitQuestions(parent, 2)
	all := expect.Must(c.Questions(ctx, ""))
	var paged []runs.Question
	for q, err := range c.ReadQuestions(ctx, "") {
		expect.NoError(t, err)
		paged = append(paged, q)
	}
	if len(all) != many+2 || len(all[many].Text)+len(all[many+1].Text) != 5*ledger.MaxInline+4 || !reflect.DeepEqual(paged, all) {
		t.Fatalf("got %d questions at once and %d in pages, want %d that are the same", len(all), len(paged), many+2)
	}

	type overview struct {
		Open      int    `json:"open_questions"`
		Tag       string `json:"questions_tag"`
		Questions []struct{ ID, Run string }
	}
	before := decode[overview](t, s.call(200, "GET /v1/overview", ""))
	if len(before.Questions) != len(all) || before.Questions[many].ID != all[many].ID || before.Questions[0].Run != wide {
		t.Errorf("the overview lists %d questions, want the %d of the list", len(before.Questions), len(all))
	}
	if same := decode[overview](t, s.call(200, "GET /v1/overview?limit=0", "")); len(same.Questions) != 0 || same.Open != len(all) || same.Tag != before.Tag {
		t.Errorf("with limit=0 the overview is %+v", same)
	}
	expect.NoError(t, c.Answer(ctx, all[4].ID, "Because."))
	if after := decode[overview](t, s.call(200, "GET /v1/overview?limit=0", "")); after.Open != len(all)-1 || after.Tag == before.Tag {
		t.Errorf("after an answer the overview is %+v", after)
	}
	s.call(404, "GET /v1/questions/"+all[4].ID, "")
	s.call(400, "GET /v1/questions?after=5", "")
	s.call(400, "GET /v1/questions?limit=-1", "")
	s.call(404, "GET /v1/questions?step=absent&run="+wide, "")
	if q := expect.Must(c.Question(ctx, all[5].ID)); !reflect.DeepEqual(*q, all[5]) {
		t.Errorf("got %+v, want %+v", q, all[5])
	}
	for opts, want := range map[client.QuestionOptions][]runs.Question{
		{After: all[4].Cursor(), Limit: 2}: all[5:7], // a closed question still marks its place
		{Offset: 3, Limit: 2}:              {all[3], all[5]},
		{Offset: 2 * many}:                 {},
		{Run: parent}:                      all[many:],
		{Run: wide, Step: all[9].Step}:     all[9:10],
	} {
		if got := expect.Must(c.ListQuestions(ctx, opts)); !reflect.DeepEqual(got, want) {
			t.Errorf("%+v gives %d questions, and not the %d expected", opts, len(got), len(want))
		}
	}
}

func TestAPollerSeesWhatAWholeReadDoes(t *testing.T) {
	s := start(t)
	ctx, c := t.Context(), s.Client
	const many = 1500
	run := s.submit(`{"steps": [{"id": "first", "ask": "Go?"}, {"id": "each", "needs": "first", "for_each": %s, "ask": "Why?"},
		{"id": "stuck", "role": "absent"}, {"id": "last", "needs": ["each", "stuck"], "role": "absent"}]}`, zeros(many))
	poller := client.Poller{Run: run}
	for i, change := range []func(){
		func() { s.awaitQuestions(run, 1) },
		func() { expect.NoError(t, c.Answer(ctx, run+"-1", "Yes.")); s.awaitQuestions(run, many) },
		func() { expect.NoError(t, c.Answer(ctx, run+"-900", "Because.")) },
		func() { expect.Must(c.Pause(ctx, run)) },
		func() { expect.Must(c.CancelStep(ctx, run, "stuck")) },
		func() { expect.Must(c.Cancel(ctx, run)); expect.Must(c.Wait(ctx, run)) },
	} {
		change()
		if got, want := expect.Must(poller.Poll(ctx, c)), expect.Must(c.Run(ctx, run)); !reflect.DeepEqual(got, want) {
			t.Fatalf("after change %d, a poll gives %d rows that are not the run's %d", i, len(got.Steps), len(want.Steps))
		}
	}
}

func TestHistoryReadsBackAndOnlyAsFarAsAsked(t *testing.T) {
	s := start(t)
	run := s.submit(`{"steps": [{"id": "each", "for_each": %s, "ask": "Why?"}]}`, zeros(700))
	s.awaitQuestions(run, 700)
	for query, want := range map[string]string{
		"":                           "200 from 503 of 702, true",
		"?before=202":                "200 from 2 of 702, true",
		"?before=201":                "200 from 1 of 702, false",
		"?type=step.expanded":        "1 from 2 of 702, false",
		"?after=699":                 "3 from 700 of 702, false",
		"?after=2&type=run.,step.ex": "0 from 0 of 702, false",
	} {
		found := decode[struct {
			Events  []ledger.Event
			Earlier bool
			Total   int
		}](t, s.call(200, "GET /v1/runs/"+run+"/history"+query, ""))
		if got := fmt.Sprintf("%d from %d of %d, %v", len(found.Events), append(found.Events, ledger.Event{})[0].Seq, found.Total, found.Earlier); got != want {
			t.Errorf("%q: got %s, want %s", query, got, want)
		}
	}
}

// stalling is a response whose reader stops at the first byte, until meanwhile has returned.
type stalling struct {
	http.ResponseWriter
	meanwhile func()
}

func (s stalling) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (s stalling) Write(p []byte) (int, error) {
	s.meanwhile()
	return s.ResponseWriter.Write(p)
}

// stalled returns a client whose first answer waits for a prune of the run.
func (s *server) stalled(run string) *client.Client {
	prune := sync.OnceFunc(func() {
		if _, err := s.Client.Prune(s.t.Context(), client.PruneOptions{Runs: []string{run}}); err != nil {
			s.t.Error(err)
		}
	})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { s.handler.ServeHTTP(stalling{w, prune}, r) }))
	s.t.Cleanup(front.Close)
	return expect.Must(client.New(client.Config{Server: front.URL, Token: token}))
}

// large returns a run that has ended, whose ledger and plan are several records each and can't be compressed.
func (s *server) large() (run, blob string) {
	var steps []map[string]string
	for i := range 40 {
		text := make([]byte, 30<<10)
		_, _ = rand.Read(text)
		steps = append(steps, map[string]string{"id": fmt.Sprint("s", i), "ask": fmt.Sprintf("%x", text)})
	}
	run = s.submit(`{"steps": %s}`, jsonv.Must(steps))
	s.awaitQuestions(run, len(steps))
	expect.Must(s.Client.Cancel(s.t.Context(), run))
	expect.Must(s.Client.Wait(s.t.Context(), run))
	var first ledger.Event
	expect.NoError(s.t, json.Unmarshal(expect.Must(s.Client.Ledger(s.t.Context(), run))[0], &first))
	return run, first.Data.Plan.SHA256
}

func TestAStalledReaderHoldsUpNoPruneAndIsToldOfIt(t *testing.T) {
	s := start(t)
	ctx := t.Context()
	for name, read := range map[string]func(c *client.Client, run, blob string) error{
		"ledger": func(c *client.Client, run, _ string) error { _, err := c.Ledger(ctx, run); return err },
		"blob":   func(c *client.Client, run, blob string) error { return c.CopyBlob(ctx, io.Discard, run, blob) },
		"events": func(c *client.Client, run, _ string) (err error) {
			for _, err = range c.Events(ctx, run, 0) { //nolint:revive // only the last is wanted
			}
			return err
		},
	} {
		run, blob := s.large()
		err := read(s.stalled(run), run, blob)
		if p, ok := errors.AsType[*client.Error](err); !ok || p.Status != http.StatusNotFound || !strings.Contains(p.Detail, "pruned while") {
			t.Errorf("%s: got %v, want word of the prune", name, err)
		}
	}
}

func TestAStalledBackupLetsAPruneGoFirst(t *testing.T) {
	s := start(t)
	kept, _ := s.large()
	pruned, _ := s.large()
	expect.Must(s.Client.Prune(t.Context(), client.PruneOptions{Runs: []string{kept, pruned}, DryRun: true})) // which archives them
	var file bytes.Buffer
	expect.NoError(t, s.stalled(pruned).Backup(t.Context(), &file))
	if contents, err := node.CheckBackup(bytes.NewReader(file.Bytes())); err != nil || contents.Runs != 1 || slices.Contains(contents.Damaged, pruned) {
		t.Errorf("the backup holds %+v (%v), want the run that was kept and no damage", contents, err)
	}
}
