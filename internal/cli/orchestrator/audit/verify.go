package audit

import (
	"bufio"
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/sha256"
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
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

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

// readExport gives read the lines of a file. A shell or an editor may have changed
// the encoding or the line ends, which no hash covers.
func readExport(path string, read func(ledger.Batches) error) error {
	return cli.WithFile(path, func(file io.Reader) error {
		in := bufio.NewReader(transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
		start, _ := in.Peek(512) // its error comes again at the next read
		if bytes.HasPrefix(start, []byte("SEQ ")) {
			return cli.Unverified(errors.New("this is a ledger as a table; export it with `orchestrator ledger RUN --json`"))
		}
		if bytes.IndexByte(start, 0) >= 0 {
			_, err := textenc.Decode(start)
			return cli.Unverified(err)
		}
		return read(withoutLineEnds(ledger.ReadLines(in, math.MaxInt)))
	})
}

// withoutLineEnds drops carriage returns, and the empty lines at the end.
func withoutLineEnds(batches ledger.Batches) ledger.Batches {
	return func(yield func([][]byte, error) bool) {
		var empty [][]byte
		for lines, err := range batches {
			for _, line := range lines {
				if line = bytes.TrimLeft(bytes.TrimRight(line, "\r"), "\ufeff"); len(line) == 0 {
					empty = append(empty, nil)
					continue
				}
				if !yield(append(empty, bytes.Split(line, []byte("\r"))...), nil) {
					return
				}
				empty = nil
			}
			if err != nil {
				yield(nil, err)
				return
			}
		}
	}
}

func verifyExport(path, blobs string) (found *report, err error) {
	err = readExport(path, func(lines ledger.Batches) (err error) {
		found, err = verifyLines(lines, checkBlobsIn(blobs))
		return err
	})
	if err == nil && !found.Sealed && found.Run != ledger.System {
		return nil, cli.Unverified(fmt.Errorf("line %d: the seal is missing: the export was cut short, or made before the run ended", found.Events+1))
	}
	return found, err
}

func verifyRun(ctx context.Context, c *client.Client, run, blobs string) (*report, error) {
	check := checkBlobsIn(blobs)
	if check == nil {
		check = func(run, digest string) error {
			return damaged(c.CopyBlob(ctx, io.Discard, run, digest), http.StatusNotFound)
		}
	}
	found, err := verifyLines(c.ReadLedger(ctx, run), check)
	return found, damaged(err, http.StatusInternalServerError)
}

// damaged makes a failed verification of the statuses which say that the server has lost part of a ledger.
func damaged(err error, statuses ...int) error {
	if problem, ok := errors.AsType[*runs.Problem](err); ok && slices.Contains(statuses, problem.Status) {
		return cli.Unverified(err)
	}
	return err
}

// checkBlobsIn returns nil if no folder is named.
func checkBlobsIn(dir string) func(run, digest string) error {
	if dir == "" {
		return nil
	}
	return func(_, digest string) error {
		hash := sha256.New()
		file, err := os.Open(filepath.Join(dir, filepath.Base(digest)))
		if err == nil {
			defer file.Close()
			_, err = io.Copy(hash, file)
		}
		if err != nil {
			return cli.Unverified(fmt.Errorf("a blob is missing: %w", err))
		}
		if hex.EncodeToString(hash.Sum(nil)) != digest {
			return cli.Unverified(fmt.Errorf("blob %s was changed", digest))
		}
		return nil
	}
}

func verifyLines(lines ledger.Batches, checkBlob func(run, digest string) error) (*report, error) {
	var v ledger.Verifier
	var fault error
	if err := ledger.EachLine(lines, func(line []byte) error { _, fault = v.Add(line); return fault }); err != nil && fault == nil {
		return nil, err
	}
	proof, err := v.Proof()
	if err != nil {
		return nil, cli.Unverified(err)
	}
	found := &report{Run: proof.Run, Events: proof.Events, Sealed: proof.Signer != nil, PublicKey: hex.EncodeToString(proof.Signer)}
	if checkBlob == nil {
		found.Unchecked = len(proof.Blobs)
		return found, nil
	}
	for _, v := range proof.Blobs {
		if err := checkBlob(proof.Run, v.SHA256); err != nil {
			return nil, err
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
		key, err := session.Fetch(cmd.Context(), g, func(s *session.Session) (key string, err error) {
			pick := ledger.Filter{Types: []string{string(ledger.SystemTakeover)}}.Picker()
			err = ledger.EachLine(s.ReadLedger(cmd.Context(), ledger.System), func(line []byte) error {
				e, err := pick(line)
				if e != nil {
					key = e.Data.PublicKey
				}
				return err
			})
			return key, err
		})
		if err != nil {
			return err
		}
		if key != "" {
			return g.Show(map[string]string{"public_key": key}, func(w io.Writer) { fmt.Fprintln(w, key) })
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
