package orchestrator

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/textenc"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/ledger"
)

func (a *app) ledgerCommand() *cobra.Command {
	var blobs string
	var filter eventFilter
	cmd := &cobra.Command{
		Use:   "ledger RUN|FILE",
		Short: "Tell all that happened in a run",
		Long: `Tell all that happened in a run. With --json that is an export, which "orchestrator verify" can check anywhere,
unless it is filtered. Given the FILE of an export, it tells that, and checks nothing.`,
		Example: "  orchestrator ledger @latest --step build --type attempt,review --since 10m",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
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
				if events, err = decodeEvents(lines); err != nil {
					return cli.Refuse("%s is not what `orchestrator ledger RUN --json` prints: %w", args[0], err)
				}
			} else {
				lines, err = fetch(ctx, a, func(s *session) ([][]byte, error) {
					lines, err := s.Ledger(ctx, args[0])
					if err == nil && (blobs != "" || !a.json || filter.given()) {
						events, err = decodeEvents(lines)
					}
					if err == nil && blobs != "" {
						err = exportBlobs(ctx, s.Client, filter.kept(events), blobs)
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
				note("No event matches. Leave the filters out to see the run's steps, types and actors.")
				return nil
			}
			out := bufio.NewWriter(os.Stdout)
			if !a.json {
				tellStory(out, events, filter.Matches)
				return out.Flush()
			}
			if filter.given() {
				note("A filtered export can't be verified: the chain needs every line.")
			}
			for i, line := range lines {
				if !filter.given() || filter.Matches(events[i]) {
					fmt.Fprintf(out, "%s\n", line)
				}
			}
			return out.Flush()
		},
	}
	filter.add(cmd.Flags())
	cmd.Flags().StringVar(&blobs, "blobs", "", "also write the large values that the ledger names by digest to `DIR`")
	return cmd
}

func decodeEvents(lines [][]byte) ([]*ledger.Event, error) {
	events := make([]*ledger.Event, len(lines))
	for i, line := range lines {
		events[i] = new(ledger.Event)
		if err := json.Unmarshal(line, events[i]); err != nil {
			return nil, fmt.Errorf("line %d of the ledger: %w", i+1, err)
		}
	}
	return events, nil
}

func exportBlobs(ctx context.Context, c *client.Client, events []*ledger.Event, dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	written := map[string]bool{}
	for _, e := range events {
		for _, v := range e.Blobs() {
			if written[v.SHA256] {
				continue
			}
			data, err := c.Blob(ctx, e.Run, v.SHA256) // it checks the digest, which so is safe as a name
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

// audit is what verify found.
type audit struct {
	Run       string `json:"run"`
	Events    int    `json:"events"`
	Sealed    bool   `json:"sealed"`
	PublicKey string `json:"public_key,omitempty"`
	Blobs     int    `json:"blobs"`
	Unchecked int    `json:"unchecked_blobs"`
}

func (a *app) verifyCommand() *cobra.Command {
	var keyFile, blobs string
	cmd := &cobra.Command{
		Use:   "verify RUN|FILE",
		Short: "Check a ledger's chain, seal and blobs",
		Long: `Check the chain, the seal and the blobs of a run's ledger, or of an export. A seal says which key signed; only
--public-key shows that it was a key you trust.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			trusted, err := readPublicKey(keyFile)
			if err != nil {
				return err
			}
			var found *audit
			if namesFile(args[0]) {
				found, err = verifyExport(args[0], blobs)
			} else {
				found, err = fetch(cmd.Context(), a, func(s *session) (*audit, error) { return verifyRun(cmd.Context(), s.Client, args[0], blobs) })
			}
			if err != nil {
				return err
			}
			if want := hex.EncodeToString(trusted); want != "" && !found.Sealed {
				return unproven(errors.New("the run has not ended, so no key has sealed it"))
			} else if want != "" && want != found.PublicKey {
				return unproven(fmt.Errorf("the ledger was sealed by key %s, not by the key in %s", found.PublicKey, keyFile))
			}
			return a.show(found, func(w io.Writer) {
				found.print(w)
				if keyFile != "" {
					fmt.Fprintf(w, "That is the key in %s.\n", keyFile)
				} else if found.Sealed && namesFile(args[0]) {
					fmt.Fprintln(w, "Not checked: whose key that is. Give the one that you trust with --public-key.")
				}
			})
		},
	}
	cmd.Flags().StringVar(&keyFile, "public-key", "", "insist on a seal by the key in `FILE`")
	cmd.Flags().StringVar(&blobs, "blobs", "", "check the blobs that were exported to `DIR`")
	return cmd
}

func unproven(err error) error {
	return cli.Exit{Status: cli.ExitFailed, Err: fmt.Errorf("verification failed: %w", err)}
}

func readPublicKey(path string) (ed25519.PublicKey, error) {
	if path == "" {
		return nil, nil
	}
	data, err := cli.ReadFile(path, 1<<20)
	if err != nil {
		return nil, err
	}
	key, err := keys.ParsePublic(data)
	if err != nil {
		return nil, cli.Refuse("%s: %w", path, err)
	}
	return key, nil
}

// namesFile tells the two meanings of RUN|FILE apart. No run has a dot or a slash, and no export is a folder.
func namesFile(arg string) bool {
	info, err := os.Stat(arg)
	return err == nil && !info.IsDir() || arg == "-" || strings.ContainsAny(arg, "./")
}

func readExport(path string) ([][]byte, error) {
	data, err := cli.ReadFile(path, math.MaxInt64-1)
	if err != nil {
		return nil, err
	}
	// A shell or an editor may have changed the encoding or the line ends, which no hash covers.
	if data, err = textenc.Decode(data); err != nil {
		return nil, unproven(err)
	}
	if data = bytes.TrimRight(data, "\n"); bytes.HasPrefix(data, []byte("SEQ ")) {
		return nil, unproven(errors.New("this is a ledger as a table; export it with `orchestrator ledger RUN --json`"))
	}
	return bytes.Split(data, []byte("\n")), nil
}

func verifyExport(path, blobs string) (*audit, error) {
	lines, err := readExport(path)
	if err != nil {
		return nil, err
	}
	found, err := verifyLines(lines, blobsIn(blobs))
	if err == nil && !found.Sealed && found.Run != ledger.System {
		return nil, unproven(fmt.Errorf("line %d: the seal is missing: the export was cut short, or made before the run ended", found.Events+1))
	}
	return found, err
}

func verifyRun(ctx context.Context, c *client.Client, run, blobs string) (*audit, error) {
	lines, err := c.Ledger(ctx, run)
	if err != nil {
		return nil, damaged(err, http.StatusInternalServerError)
	}
	if blobs != "" {
		return verifyLines(lines, blobsIn(blobs))
	}
	return verifyLines(lines, func(run, digest string) ([]byte, error) {
		data, err := c.Blob(ctx, run, digest)
		return data, damaged(err, http.StatusInternalServerError, http.StatusNotFound)
	})
}

// damaged counts it against a ledger when the server can't produce all of it.
func damaged(err error, statuses ...int) error {
	if problem, ok := errors.AsType[*client.Error](err); ok && slices.Contains(statuses, problem.Status) {
		return unproven(err)
	}
	return err
}

type blobSource func(run, digest string) ([]byte, error)

func blobsIn(dir string) blobSource {
	if dir == "" {
		return nil
	}
	return func(_, digest string) ([]byte, error) {
		data, err := os.ReadFile(filepath.Join(dir, filepath.Base(digest)))
		if err != nil {
			return nil, unproven(fmt.Errorf("a blob is missing: %w", err))
		}
		return data, nil
	}
}

func verifyLines(lines [][]byte, blob blobSource) (*audit, error) {
	proof, err := ledger.Verify(lines)
	if err != nil {
		return nil, unproven(err)
	}
	found := &audit{Run: proof.Run, Events: proof.Events, Sealed: proof.Signer != nil, PublicKey: hex.EncodeToString(proof.Signer)}
	if blob == nil {
		found.Unchecked = len(proof.Blobs)
		return found, nil
	}
	for _, v := range proof.Blobs {
		data, err := blob(proof.Run, v.SHA256)
		if err != nil {
			return nil, err
		}
		if ledger.Digest(data) != v.SHA256 {
			return nil, unproven(fmt.Errorf("blob %s was changed", v.SHA256))
		}
		found.Blobs++
	}
	return found, nil
}

func (f *audit) print(w io.Writer) {
	what := plural(f.Events, "event")
	if f.Blobs > 0 {
		what += " and " + plural(f.Blobs, "blob")
	}
	if run := cli.Line(f.Run, 80); run == ledger.System {
		fmt.Fprintf(w, "%s is an unbroken chain of %s. It is never sealed, so nothing vouches for its end.\n", run, what)
	} else if f.Sealed {
		fmt.Fprintf(w, "Run %s is intact: %s, sealed by key %s\n", run, what, f.PublicKey)
	} else {
		fmt.Fprintf(w, "Run %s is intact so far: %s. It has not ended, so it has no seal yet.\n", run, what)
	}
	if f.Unchecked > 0 {
		fmt.Fprintf(w, "Not checked: %s that it names. Give their folder with --blobs.\n", plural(f.Unchecked, "blob"))
	}
}
