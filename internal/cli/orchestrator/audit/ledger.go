// Package audit has the commands that print and verify ledgers, and those for the keys that seal them.
package audit

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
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
		if namesFile(args[0]) && blobs != "" {
			return cli.Refuse("--blobs needs a run: an export has only the digests of its blobs")
		}
		// The lines are read twice: a table's columns, and advice on a filter, depend on them all.
		var export cli.Spool
		defer export.Close()
		var found *survey
		var err error
		if namesFile(args[0]) {
			err = readExport(args[0], func(lines ledger.Batches) error {
				found = &survey{filter: &filter}
				err := export.Fill(func(w io.Writer) error { return copyLines(w, lines, found.add) })
				if errors.Is(err, errNoEvent) {
					return cli.Refuse("%s is not what `orchestrator ledger RUN --json` prints: %w", args[0], err)
				}
				return err
			})
		} else {
			found, err = session.Fetch(ctx, g, func(s *session.Session) (*survey, error) {
				found := &survey{filter: &filter}
				see := found.add
				if blobs == "" && g.JSON && !filter.given() {
					see = nil
				}
				err := export.Fill(func(w io.Writer) error { return copyLines(w, s.ReadLedger(ctx, args[0]), see) })
				if err == nil && blobs != "" {
					err = exportBlobs(ctx, s.Client, &export, filter.Filter, blobs)
				}
				return found, err
			})
		}
		if err != nil {
			return err
		}
		if err := filter.checkNames(found); err != nil {
			return err
		}
		return printLedger(&export, found, g.JSON)
	}
	filter.add(cmd.Flags())
	_ = cmd.RegisterFlagCompletionFunc("type", cli.OneOf(eventTypes()...))
	cmd.Flags().StringVar(&blobs, "blobs", "", "also write the large values that the ledger names by digest to `DIR`")
	return cmd
}

func printLedger(export *cli.Spool, found *survey, asJSON bool) (err error) {
	filter, out := found.filter, bufio.NewWriter(os.Stdout)
	switch {
	case filter.given() && found.matches == 0:
		show.Note("No event matches. Leave the filters out to see the run's steps, types and actors.")
	case !asJSON:
		story := newStory(out, found.columns)
		err = eachEvent(spooled(export), func(_ []byte, e *ledger.Event) error { story.add(e, filter.Matches(e)); return nil })
	case filter.given():
		show.Note("A filtered export can't be verified: the chain needs every line.")
		err = eachEvent(spooled(export), func(line []byte, e *ledger.Event) (err error) {
			if filter.Matches(e) {
				_, err = fmt.Fprintf(out, "%s\n", line)
			}
			return err
		})
	default:
		_, err = io.Copy(out, export.Reader())
	}
	return cmp.Or(err, out.Flush())
}

func spooled(export *cli.Spool) ledger.Batches { return ledger.ReadLines(export.Reader(), math.MaxInt) }

// copyLines gives each line's event to see, unless that is nil.
func copyLines(w io.Writer, lines ledger.Batches, see func(*ledger.Event)) error {
	write := func(line []byte) error { _, err := fmt.Fprintf(w, "%s\n", line); return err }
	if see == nil {
		return ledger.EachLine(lines, write)
	}
	return eachEvent(lines, func(line []byte, e *ledger.Event) error { see(e); return write(line) })
}

var errNoEvent = errors.New("it is not an event")

// eachEvent decodes a ledger's lines, and checks nothing.
func eachEvent(lines ledger.Batches, visit func(line []byte, e *ledger.Event) error) error {
	number := 0
	return ledger.EachLine(lines, func(line []byte) error {
		number++
		e := new(ledger.Event)
		if err := json.Unmarshal(line, e); err != nil {
			return fmt.Errorf("line %d of the ledger: %w: %w", number, errNoEvent, err)
		}
		return visit(line, e)
	})
}

// survey is what a first reading of a ledger finds.
type survey struct {
	filter  *eventFilter
	matches int
	columns columns
	// These have the names that events give. Of items, steps has only those that the filter names.
	types, steps, actors map[string]bool
}

func (s *survey) add(e *ledger.Event) {
	if s.types == nil {
		s.types, s.steps, s.actors = map[string]bool{}, map[string]bool{}, map[string]bool{}
	}
	s.types[string(e.Type)], s.actors[e.Actor], s.actors[e.Executor] = true, true, true
	if whole, _, _ := strings.Cut(e.Step, "["); len(s.filter.Steps) > 0 {
		s.steps[whole] = true
	}
	if slices.Contains(s.filter.Steps, e.Step) {
		s.steps[e.Step] = true
	}
	if s.filter.Matches(e) {
		s.matches++
		s.columns.fit(e)
	}
}

func exportBlobs(ctx context.Context, c *client.Client, export *cli.Spool, filter ledger.Filter, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	written := map[string]bool{}
	return eachEvent(spooled(export), func(_ []byte, e *ledger.Event) error {
		for _, v := range e.Blobs() {
			if written[v.SHA256] || !filter.Matches(e) {
				continue
			}
			if err := exportBlob(ctx, c, e.Run, v.SHA256, dir); err != nil {
				return err
			}
			written[v.SHA256] = true
		}
		return nil
	})
}

// exportBlob names its file only once CopyBlob has checked the digest, which shows that to be safe as a name.
func exportBlob(ctx context.Context, c *client.Client, run, digest, dir string) error {
	file, err := os.CreateTemp(dir, ".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	if err := errors.Join(c.CopyBlob(ctx, file, run, digest), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), filepath.Join(dir, digest))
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
func (f *eventFilter) checkNames(found *survey) error {
	types := map[string]bool{}
	maps.Copy(types, found.types) // a newer server has types that this program doesn't know
	for _, kind := range eventTypes() {
		family, _, _ := strings.Cut(kind, ".")
		types[kind], types[family] = true, true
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
	warnUnknown("step", f.Steps, found.steps)
	warnUnknown("actor", f.Actors, found.actors)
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
