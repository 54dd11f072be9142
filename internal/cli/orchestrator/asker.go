package orchestrator

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/tui"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// asker puts a run's questions, one at a time, to the person at a terminal
// that can't show the live view.
// While it waits for a reply it holds progress lines back, so that they don't
// land in the middle of what is being typed.
type asker struct {
	run     string
	typed   <-chan string // closed at the end of input
	changed chan struct{} // the open questions may have

	mu     sync.Mutex
	asking bool
	held   []string
	// reached has the questions that the progress lines have come to. Until then, what led to one is still unsaid.
	reached map[string]bool
}

// newAsker returns nil if nobody can be asked.
func newAsker(run string) *asker {
	if !tui.CanAsk() {
		return nil
	}
	return &asker{run: run, changed: make(chan struct{}, 1), reached: map[string]bool{}}
}

// print shows a progress line, or holds it back.
func (k *asker) print(line string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.asking {
		k.held = append(k.held, line)
	} else {
		fmt.Fprintln(os.Stderr, line)
	}
}

// see has the open questions looked at again, if e may have changed them.
func (k *asker) see(e *ledger.Event) {
	switch e.Type {
	case ledger.QuestionAsked, ledger.QuestionPassed:
		k.mu.Lock()
		k.reached[e.Data.Question] = true
		k.mu.Unlock()
		k.wake()
	case ledger.QuestionAnswered, ledger.StepFailed, ledger.StepCancelled:
		k.wake()
	}
}

func (k *asker) hasReached(question string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.reached[question]
}

func (k *asker) wake() {
	select {
	case k.changed <- struct{}{}:
	default:
	}
}

func (k *asker) hold(asking bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, line := range k.held {
		fmt.Fprintln(os.Stderr, line)
	}
	k.asking, k.held = asking, nil
}

// start asks in the background, until the function that it returns is called.
func (k *asker) start(ctx context.Context, c *client.Client) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	k.wake()
	running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-k.changed:
			case <-time.After(time.Second): // no event of this run tells of a child's question
			}
			open, err := c.Questions(ctx, k.run)
			if err != nil || len(open) == 0 || !tui.CanAsk() || open[0].Run == k.run && !k.hasReached(open[0].ID) {
				continue
			}
			if err := k.ask(ctx, c, open[0]); errors.Is(err, io.EOF) {
				note("No more input. See `orchestrator questions %s` for how to reply from elsewhere.", k.run)
				return
			}
			k.wake()
		}
	})
	return func() { cancel(); running.Wait() }
}

func (k *asker) ask(ctx context.Context, c *client.Client, q runs.Question) error {
	k.hold(true)
	defer k.hold(false)
	if err := k.dropTyped(ctx); err != nil {
		return err
	}
	note("\n%s", describeQuestion(q))
	for {
		err := k.reply(ctx, c, q)
		if refusal, ok := errors.AsType[*client.Error](err); !ok || refusal.Status != http.StatusBadRequest {
			return err
		}
		note("%v", err)
	}
}

// dropTyped returns once no line has come for a moment. Those before were not typed for the next question.
func (k *asker) dropTyped(ctx context.Context) error {
	// Not before it is needed: reading stops a process that is in the background.
	if k.typed == nil {
		k.typed = readLines(os.Stdin)
	}
	for {
		select {
		case _, ok := <-k.typed:
			if !ok {
				return io.EOF
			}
		case <-time.After(tui.KeyGap):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (k *asker) reply(ctx context.Context, c *client.Client, q runs.Question) error {
	for {
		if q.Kind == runs.KindQuestion {
			text, err := k.read(ctx, c, q, "> ")
			if err != nil {
				return err
			}
			if text != "" { // a stray Enter is no answer
				return cli.Answer(ctx, c, q, text)
			}
			continue
		}
		text, err := k.read(ctx, c, q, "Approve? [y/n] ")
		if err != nil {
			return err
		}
		switch strings.ToLower(strings.TrimSpace(text)) {
		case "y", "yes":
			return c.Approve(ctx, q.ID, "")
		case "n", "no":
			return k.reject(ctx, c, q)
		}
	}
}

// reject asks for the note. An Enter that is pressed twice, or held, doesn't skip that.
func (k *asker) reject(ctx context.Context, c *client.Client, q runs.Question) error {
	for {
		asked := time.Now()
		text, err := k.read(ctx, c, q, "Why not? ")
		if err != nil {
			return err
		}
		if text != "" || time.Since(asked) >= tui.KeyGap {
			return c.Reject(ctx, q.ID, text)
		}
	}
}

// read returns a typed line, unless q is closed by other means first.
func (k *asker) read(ctx context.Context, c *client.Client, q runs.Question, prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt)
	for {
		select {
		case text, ok := <-k.typed:
			if ok {
				return text, nil
			}
			note("")
			return "", io.EOF
		case <-ctx.Done():
			note("")
			return "", ctx.Err()
		case <-k.changed:
			open, err := c.Questions(ctx, k.run)
			if err == nil && !slices.ContainsFunc(open, func(o runs.Question) bool { return o.ID == q.ID }) {
				note("(no longer needed)")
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
