package audit

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/rostrum/client"
	"example.com/rostrum/internal/base/textenc"
	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/session"
	"example.com/rostrum/internal/cli/show"
	"example.com/rostrum/internal/home/keys"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// report is what verify found.
type report struct {
	Run       string `json:"run"`
	Events    int    `json:"events"`
	Sealed    bool   `json:"sealed"`
	PublicKey string `json:"public_key,omitempty"`
	Blobs     int    `json:"blobs"`
	Unchecked int    `json:"unchecked_blobs"`
}

// Verify returns the verify command.
func Verify(g *session.Global) *cobra.Command {
	var keyFile, blobs string
	cmd := cli.NewCommand("verify RUN|FILE", "Check a ledger's chain, seal and blobs")
	cmd.Long = `Check the chain, the seal and the blobs of a run's ledger, or of an export. A seal says which key signed; only
--public-key shows that it was a key you trust.`
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		trusted, err := readPublicKey(keyFile)
		if err != nil {
			return err
		}
		var found *report
		if namesFile(args[0]) {
			found, err = verifyExport(args[0], blobs)
		} else {
			found, err = session.Fetch(cmd.Context(), g, func(s *session.Session) (*report, error) { return verifyRun(cmd.Context(), s.Client, args[0], blobs) })
		}
		if err != nil {
			return err
		}
		if want := hex.EncodeToString(trusted); want != "" && !found.Sealed {
			return cli.Unverified(errors.New("the run has not ended, so no key has sealed it"))
		} else if want != "" && want != found.PublicKey {
			return cli.Unverified(fmt.Errorf("the ledger was sealed by key %s, not by the key in %s", found.PublicKey, keyFile))
		}
		return g.Show(found, func(w io.Writer) {
			found.print(w)
			if keyFile != "" {
				fmt.Fprintf(w, "That is the key in %s.\n", keyFile)
			} else if found.Sealed && namesFile(args[0]) {
				fmt.Fprintln(w, "Not checked: whose key that is. Give the one that you trust with --public-key.")
			}
		})
	}
	cmd.Flags().StringVar(&keyFile, "public-key", "", "insist on a seal by the key in `FILE`")
	cmd.Flags().StringVar(&blobs, "blobs", "", "check the blobs that were exported to `DIR`")
	return cmd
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
	data, err = textenc.Decode(data)
	if err != nil {
		return nil, cli.Unverified(err)
	}
	data = bytes.TrimRight(data, "\n")
	if bytes.HasPrefix(data, []byte("SEQ ")) {
		return nil, cli.Unverified(errors.New("this is a ledger as a table; export it with `orchestrator ledger RUN --json`"))
	}
	return bytes.Split(data, []byte("\n")), nil
}

func verifyExport(path, blobs string) (*report, error) {
	lines, err := readExport(path)
	if err != nil {
		return nil, err
	}
	found, err := verifyLines(lines, readBlobsIn(blobs))
	if err == nil && !found.Sealed && found.Run != ledger.System {
		return nil, cli.Unverified(fmt.Errorf("line %d: the seal is missing: the export was cut short, or made before the run ended", found.Events+1))
	}
	return found, err
}

func verifyRun(ctx context.Context, c *client.Client, run, blobs string) (*report, error) {
	lines, err := c.Ledger(ctx, run)
	if err != nil {
		return nil, damaged(err, http.StatusInternalServerError)
	}
	if blobs != "" {
		return verifyLines(lines, readBlobsIn(blobs))
	}
	return verifyLines(lines, func(run, digest string) ([]byte, error) {
		data, err := c.Blob(ctx, run, digest)
		return data, damaged(err, http.StatusInternalServerError, http.StatusNotFound)
	})
}

// damaged makes a failed verification of the statuses which say that the server has lost part of a ledger.
func damaged(err error, statuses ...int) error {
	if problem, ok := errors.AsType[*runs.Problem](err); ok && slices.Contains(statuses, problem.Status) {
		return cli.Unverified(err)
	}
	return err
}

// readBlobsIn returns nil if no folder is named.
func readBlobsIn(dir string) func(run, digest string) ([]byte, error) {
	if dir == "" {
		return nil
	}
	return func(_, digest string) ([]byte, error) {
		data, err := os.ReadFile(filepath.Join(dir, filepath.Base(digest)))
		if err != nil {
			return nil, cli.Unverified(fmt.Errorf("a blob is missing: %w", err))
		}
		return data, nil
	}
}

func verifyLines(lines [][]byte, blob func(run, digest string) ([]byte, error)) (*report, error) {
	proof, err := ledger.Verify(lines)
	if err != nil {
		return nil, cli.Unverified(err)
	}
	found := &report{Run: proof.Run, Events: proof.Events, Sealed: proof.Signer != nil, PublicKey: hex.EncodeToString(proof.Signer)}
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
			return nil, cli.Unverified(fmt.Errorf("blob %s was changed", v.SHA256))
		}
		found.Blobs++
	}
	return found, nil
}

func (f *report) print(w io.Writer) {
	what := show.Plural(f.Events, "event")
	if f.Blobs > 0 {
		what += " and " + show.Plural(f.Blobs, "blob")
	}
	if run := cli.Line(f.Run, 80); run == ledger.System {
		fmt.Fprintf(w, "%s is an unbroken chain of %s. It is never sealed, so nothing vouches for its end.\n", run, what)
	} else if f.Sealed {
		fmt.Fprintf(w, "Run %s is intact: %s, sealed by key %s\n", run, what, f.PublicKey)
	} else {
		fmt.Fprintf(w, "Run %s is intact so far: %s. It has not ended, so it has no seal yet.\n", run, what)
	}
	if f.Unchecked > 0 {
		fmt.Fprintf(w, "Not checked: %s that it names. Give their folder with --blobs.\n", show.Plural(f.Unchecked, "blob"))
	}
}

// PublicKey returns the public-key command.
func PublicKey(g *session.Global) *cobra.Command {
	cmd := cli.NewCommand("public-key", "Print the key that seals this orchestrator's ledgers, for whoever verifies them")
	cmd.Example = "  orchestrator public-key >rostrum.pub\n  orchestrator verify run.jsonl --public-key rostrum.pub"
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		// The data folder's key would be the wrong one under serve --signing-key, and out of reach with --server.
		lines, err := session.Fetch(cmd.Context(), g, func(s *session.Session) ([][]byte, error) { return s.Ledger(cmd.Context(), ledger.System) })
		if err != nil {
			return err
		}
		events, err := DecodeEvents(lines)
		if err != nil {
			return err
		}
		for _, e := range slices.Backward(events) {
			if key := e.Data.PublicKey; e.Type == ledger.SystemTakeover {
				return g.Show(map[string]string{"public_key": key}, func(w io.Writer) { fmt.Fprintln(w, key) })
			}
		}
		return cli.Refuse("neither `run` nor `serve` has used this data folder yet: go to the directory where they ran, or give --data or --server")
	}
	return cmd
}

// Keygen returns the keygen command.
func Keygen() *cobra.Command {
	cmd := cli.NewCommand("keygen FILE", "Make a signing key for replicas to share, with its public half in FILE.pub")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		private := keys.Generate()
		key, err := keys.ParsePrivate(private)
		if err != nil {
			return err
		}
		file, err := os.OpenFile(args[0], os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if errors.Is(err, fs.ErrExist) {
			return cli.Refuse("%s exists, and a key is never overwritten: name another file", args[0])
		}
		if err != nil {
			return cli.Refuse("%w", err)
		}
		_, err = file.Write(private)
		err = errors.Join(err, file.Sync(), file.Close(), os.WriteFile(args[0]+".pub", keys.EncodePublic(key), 0o644))
		if err == nil {
			show.Note("Wrote %s for `serve --signing-key`, and %[1]s.pub for `verify --public-key`.", args[0])
		}
		return err
	}
	return cmd
}
