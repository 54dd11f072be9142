package backup

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/ed25519"
	"errors"
	"io"
	"strings"
	"testing"

	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// archive packs a listing, in which each file is its name, a newline and its
// content, and ends with a NUL. Changes to packed bytes would rarely get past gzip.
func archive(listing string) ([]byte, error) {
	var out bytes.Buffer
	zipped, _ := gzip.NewWriterLevel(&out, gzip.NoCompression)
	w := &writer{tar: tar.NewWriter(zipped)}
	for file := range strings.SplitSeq(listing, "\x00") {
		name, content, _ := strings.Cut(file, "\n")
		if err := w.file(name, []byte(content)); err != nil {
			return nil, err
		}
	}
	err := errors.Join(w.tar.Close(), zipped.Close())
	return out.Bytes(), err
}

// FuzzRead checks that only whole runs reach a restore, and that a backup which
// is cut short is refused.
func FuzzRead(f *testing.F) {
	var chain ledger.Chain
	blob := `"x"`
	digest := ledger.Digest([]byte(blob))
	lines := [][]byte{
		chain.Append(&ledger.Event{Run: "r", Type: ledger.RunSucceeded, Data: ledger.Data{Output: &ledger.Value{SHA256: digest, Size: 3}}}),
		chain.Seal(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))),
	}
	whole := strings.Join([]string{
		"backup.json\n" + `{"format":1}`, "runs/r/blobs/" + digest + "\n" + blob,
		"runs/r/summary.json\n" + `{"run":"r","status":"succeeded"}`,
		"runs/r/ledger.jsonl\n" + string(bytes.Join(lines, []byte("\n"))), "end.json\n" + `{"runs":1}`,
	}, "\x00")
	packed, _ := archive(whole)
	if contents, err := Check(bytes.NewReader(packed)); err != nil || contents.Runs != 1 {
		f.Fatalf("the seed gives %+v, %v", contents, err)
	}
	f.Add(whole, uint16(1))
	f.Add(strings.Replace(whole, blob, `"y"`, 1), uint16(600))
	f.Fuzz(func(t *testing.T, listing string, cut uint16) {
		packed, err := archive(listing)
		if err != nil {
			return
		}
		if _, err := Check(bytes.NewReader(packed[:int(cut)%len(packed)])); !errors.Is(err, ErrBad) {
			t.Fatalf("cut short, it gives %v", err)
		}
		blobs, runs := map[string]bool{}, 0
		contents, err := read(bytes.NewReader(packed), sink{
			begin: func(header) error { return nil },
			blob: func(run, _ string, from io.Reader) error {
				data, err := io.ReadAll(from)
				blobs[run+ledger.Digest(data)] = true
				return err
			},
			run: func(run string, batches ledger.Batches, sum *store.Summary) error {
				lines, err := ledger.Collect(batches)
				if err != nil {
					return err
				}
				proof, err := ledger.Verify(lines)
				if err != nil || proof.Run != run || sum != nil && proof.Signer == nil {
					t.Fatalf("run %s is passed on with %+v, %v", run, proof, err)
				}
				for _, v := range proof.Blobs {
					if !blobs[proof.BlobOwner+v.SHA256] {
						t.Fatalf("run %s is passed on without blob %s", run, v.SHA256)
					}
				}
				if run != ledger.System {
					runs++
				}
				return nil
			},
		})
		if err == nil && contents.Runs != runs || err != nil && !errors.Is(err, ErrBad) {
			t.Fatalf("got %+v, %v after %d runs", contents, err, runs)
		}
	})
}
