// Package audit has the commands that print and verify ledgers, and those for the keys that seal them.
package audit

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/ledger"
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
			if lines, err = readExport(args[0]); err != nil {
				return err
			}
			if events, err = DecodeEvents(lines); err != nil {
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
