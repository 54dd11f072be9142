// Package audit has the commands that print and verify ledgers, and those for the keys that seal them.
package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/document"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
)

// Ledger returns the ledger command.
func Ledger(g *session.Global) *cobra.Command {
	var blobs string
	var filter eventFilter
	cmd := cli.NewCommand("ledger RUN|FILE", "Tell all that happened in a run")
	cmd.Long = `Tell all that happened in a run. With --json that is an export, which "orchestrator verify" can check anywhere,
unless it is filtered. Given the FILE of an export, it tells that, and checks nothing.`
	cmd.Example = "  orchestrator ledger @latest --step build --type attempt,review --since 10m"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		if err := filter.check(time.Now()); err != nil {
			return err
		}
		var events []*ledger.Event
		var lines [][]byte
		var err error
		if namesFile(args[0]) {
			if blobs != "" {
				return cli.Refuse("--blobs needs a run: an export has only the digests of its blobs")
			}
			lines, err = readExport(args[0])
			if err != nil {
				return err
			}
			events, err = DecodeEvents(lines)
			if err != nil {
				return cli.Refuse("%s is not what `orchestrator ledger RUN --json` prints: %w", args[0], err)
			}
		} else {
			lines, err = session.Fetch(ctx, g, func(s *session.Session) ([][]byte, error) {
				lines, err := s.Ledger(ctx, args[0])
				if err == nil && (blobs != "" || !g.JSON || filter.given()) {
					events, err = DecodeEvents(lines)
				}
				if err == nil && blobs != "" {
					err = exportBlobs(ctx, s.Client, events, filter.Filter, blobs)
				}
				return lines, err
			})
		}
		if err != nil {
			return err
		}
		if err := filter.checkNames(events); err != nil {
			return err
		}
		if filter.given() && !slices.ContainsFunc(events, filter.Matches) {
			show.Note("No event matches. Leave the filters out to see the run's steps, types and actors.")
			return nil
		}
		out := bufio.NewWriter(os.Stdout)
		if !g.JSON {
			printSentences(out, events, filter.Matches)
			return out.Flush()
		}
		if filter.given() {
			show.Note("A filtered export can't be verified: the chain needs every line.")
		}
		for i, line := range lines {
			if !filter.given() || filter.Matches(events[i]) {
				fmt.Fprintf(out, "%s\n", line)
			}
		}
		return out.Flush()
	}
	filter.add(cmd.Flags())
	_ = cmd.RegisterFlagCompletionFunc("type", cli.OneOf(eventTypes()...))
	cmd.Flags().StringVar(&blobs, "blobs", "", "also write the large values that the ledger names by digest to `DIR`")
	return cmd
}

// DecodeEvents decodes a ledger's lines, and checks nothing.
func DecodeEvents(lines [][]byte) ([]*ledger.Event, error) {
	events := make([]*ledger.Event, len(lines))
	for i, line := range lines {
		events[i] = new(ledger.Event)
		if err := json.Unmarshal(line, events[i]); err != nil {
			return nil, fmt.Errorf("line %d of the ledger: %w", i+1, err)
		}
	}
	return events, nil
}

func exportBlobs(ctx context.Context, c *client.Client, events []*ledger.Event, filter ledger.Filter, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	written := map[string]bool{}
	for _, e := range events {
		for _, v := range e.Blobs() {
			if written[v.SHA256] || !filter.Matches(e) {
				continue
			}
			data, err := c.Blob(ctx, e.Run, v.SHA256) // Blob checks the digest, so that is safe as a file's name
			if err == nil {
				err = os.WriteFile(filepath.Join(dir, v.SHA256), data, 0o600)
			}
			if err != nil {
				return err
			}
			written[v.SHA256] = true
		}
	}
	return nil
}

// eventFilter keeps the events that match every flag given, by any of its values.
type eventFilter struct {
	ledger.Filter
	types        []string
	since, until string
}

func (f *eventFilter) add(flags *pflag.FlagSet) {
	flags.StringSliceVar(&f.Steps, "step", nil, "only the events of `STEP`, its items and its reviews; repeatable")
	flags.StringSliceVar(&f.types, "type", nil, "only the events of `TYPE`, such as step.failed, or of a family, such as review; repeatable")
	flags.StringSliceVar(&f.Actors, "actor", nil, "only what the token or executor `NAME` did; repeatable")
	flags.StringVar(&f.since, "since", "", "only the events from `TIME` on: 10m (ago), 14:05 (today), 2030-01-31, or RFC 3339")
	flags.StringVar(&f.until, "until", "", "only the events up to `TIME`")
}

func (f *eventFilter) given() bool {
	return len(f.Steps)+len(f.types)+len(f.Actors) > 0 || f.since != "" || f.until != ""
}

// check reads the flags into the Filter.
func (f *eventFilter) check(now time.Time) (err error) {
	f.Since, err = parseTime("since", f.since, now)
	if err != nil {
		return err
	}
	f.Until, err = parseTime("until", f.until, now)
	if err != nil {
		return err
	}
	if f.until != "" && f.Until.Before(f.Since) {
		return cli.Refuse("--until %s is earlier than --since %s", f.until, f.since)
	}
	f.Items = true
	f.Executors = f.Actors
	for _, wanted := range f.types {
		f.Types = append(f.Types, strings.TrimRight(wanted, ".*")+".")
	}
	return nil
}

// checkNames keeps a misspelt name from reading as "that never happened". A step or
// an actor that no event names may be yet to act, so only a type is refused.
func (f *eventFilter) checkNames(events []*ledger.Event) error {
	types, steps, actors := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, kind := range eventTypes() {
		family, _, _ := strings.Cut(kind, ".")
		types[kind], types[family] = true, true
	}
	for _, e := range events { // a newer server has types that this program doesn't know
		whole, _, _ := strings.Cut(e.Step, "[")
		types[string(e.Type)], steps[e.Step], steps[whole], actors[e.Actor], actors[e.Executor] = true, true, true, true, true
	}
	known := slices.Sorted(maps.Keys(types))
	for i, wanted := range f.types {
		if !slices.ContainsFunc(known, func(kind string) bool { return strings.HasPrefix(kind+".", f.Types[i]) }) {
			return cli.Refuse("there is no type of event %.80q%s", wanted,
				cmp.Or(document.Suggest(wanted, known), ": give one such as step.failed, or a family such as review"))
		}
	}
	warnUnknown := func(noun string, wanted []string, named map[string]bool) {
		for _, name := range wanted {
			if !named[name] {
				show.Note("No event names the %s %.80q%s", noun, name, cmp.Or(document.Suggest(name, slices.Sorted(maps.Keys(named))), "."))
			}
		}
	}
	warnUnknown("step", f.Steps, steps)
	warnUnknown("actor", f.Actors, actors)
	return nil
}

// parseTime reads times without a zone as local, which is how the ledger prints them.
func parseTime(flag, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	var ago plan.Duration
	if ago.UnmarshalText([]byte(text)) == nil {
		return now.Add(-time.Duration(ago)), nil
	}
	if t, err := time.Parse(time.RFC3339, text); err == nil {
		return t, nil
	}
	for _, dated := range []string{strings.Replace(text, "T", " ", 1), now.Format(time.DateOnly) + " " + text} {
		for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
			if t, err := time.ParseInLocation(layout, dated, now.Location()); err == nil {
				return t, nil
			}
		}
	}
	return time.Time{}, cli.Refuse("--%s takes a time such as 10m (ago), 14:05 (today), 2030-01-31 or 2030-01-31T14:05:00Z, not %.80q", flag, text)
}
