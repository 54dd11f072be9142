package tui

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli/questions"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// linePrompt puts a run's questions, one at a time, to the person at a terminal
// that can't show the live view. While it waits for a reply it holds progress lines
// back, so that they don't land in the middle of what is being typed.
type linePrompt struct {
	run     string
	typed   <-chan string // closed at the end of input
	changed chan struct{} // signals that the open questions may have changed

	mu     sync.Mutex
	asking bool
	held   []string
	// reached has the questions whose progress line has come. None is asked before the lines that lead up to it.
	reached map[string]bool
}

// newLinePrompt returns nil if nobody can be asked.
func newLinePrompt(run string) *linePrompt {
	if !canAsk() {
		return nil
	}
	return &linePrompt{run: run, changed: make(chan struct{}, 1), reached: map[string]bool{}}
}

// print shows a progress line, or holds it back.
func (p *linePrompt) print(line string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.asking {
		p.held = append(p.held, line)
	} else {
		fmt.Fprintln(os.Stderr, line)
	}
}

// see wakes the prompt if e may have changed the open questions.
func (p *linePrompt) see(e *ledger.Event) {
	switch e.Type {
	case ledger.QuestionAsked, ledger.QuestionPassed:
		p.mu.Lock()
		p.reached[e.Data.Question] = true
		p.mu.Unlock()
		trySend(p.changed, struct{}{})
	case ledger.QuestionAnswered, ledger.StepFailed, ledger.StepCancelled:
		trySend(p.changed, struct{}{})
	}
}

func (p *linePrompt) hasReached(question string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reached[question]
}

// setAsking starts or stops holding progress lines back, and prints those that were held.
func (p *linePrompt) setAsking(asking bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, line := range p.held {
		fmt.Fprintln(os.Stderr, line)
	}
	p.asking, p.held = asking, nil
}

// askAll puts each question as it opens, until ctx or the input ends.
func (p *linePrompt) askAll(ctx context.Context, c *client.Client) {
	trySend(p.changed, struct{}{})
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.changed:
		case <-time.After(time.Second): // no event of this run tells of a child's question
		}
		open, err := c.ListQuestions(ctx, client.QuestionOptions{Run: p.run, Limit: 1})
		if err != nil || len(open) == 0 || !canAsk() || open[0].Run == p.run && !p.hasReached(open[0].ID) {
			continue
		}
		if err := p.ask(ctx, c, open[0]); errors.Is(err, io.EOF) {
			show.Note("No more input. See `orchestrator questions %s` for how to reply from elsewhere.", p.run)
			return
		}
		trySend(p.changed, struct{}{})
	}
}

func (p *linePrompt) ask(ctx context.Context, c *client.Client, q runs.Question) error {
	p.setAsking(true)
	defer p.setAsking(false)
	if err := p.dropTyped(ctx); err != nil {
		return err
	}
	show.Note("\n%s", questions.Describe(q))
	for {
		err := p.reply(ctx, c, q)
		if refusal, ok := errors.AsType[*runs.Problem](err); !ok || refusal.Status != http.StatusBadRequest {
			return err
		}
		show.Note("%v", err)
	}
}

// dropTyped discards lines until none has come for a moment: they were not typed for the next question.
func (p *linePrompt) dropTyped(ctx context.Context) error {
	// Reading starts only when it is needed, because it stops a process that is in the background.
	if p.typed == nil {
		p.typed = readLines(os.Stdin)
	}
	for {
		select {
		case _, ok := <-p.typed:
			if !ok {
				return io.EOF
			}
		case <-time.After(keyGap):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// reply reads lines until they make a reply to q, and sends it.
func (p *linePrompt) reply(ctx context.Context, c *client.Client, q runs.Question) error {
	for rejecting := false; ; {
		asked := time.Now()
		text, err := p.read(ctx, c, q, promptLabel(q, rejecting))
		switch {
		case err != nil:
			return err
		case q.Kind == runs.KindQuestion && text != "": // a stray Enter is no answer
			return questions.Answer(ctx, c, q, text)
		case rejecting && (text != "" || time.Since(asked) >= keyGap): // an Enter that is pressed twice, or held, doesn't skip the note
			return c.Reject(ctx, q.ID, text)
		case isOneOf(text, "y", "yes"):
			return c.Approve(ctx, q.ID, "")
		case isOneOf(text, "n", "no"):
			rejecting = true
		}
	}
}

// read returns a typed line, unless q is closed by other means first.
func (p *linePrompt) read(ctx context.Context, c *client.Client, q runs.Question, prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	for {
		select {
		case text, ok := <-p.typed:
			if ok {
				return text, nil
			}
			show.Note("")
			return "", io.EOF
		case <-ctx.Done():
			show.Note("")
			return "", ctx.Err()
		case <-p.changed:
			_, err := c.Question(ctx, q.ID)
			if refusal, ok := errors.AsType[*runs.Problem](err); ok && refusal.Status == http.StatusNotFound {
				show.Note("(no longer needed)")
				return "", errors.New("the question was closed")
			}
		}
	}
}

func readLines(r io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return lines
}
