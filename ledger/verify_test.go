package ledger_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"example.com/rostrum/ledger"
)

var key = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func sealedLedger() [][]byte {
	var chain ledger.Chain
	var lines [][]byte
	for _, kind := range []ledger.Type{ledger.RunSubmitted, ledger.StepStarted, ledger.StepSucceeded, ledger.RunSucceeded} {
		lines = append(lines, chain.Append(&ledger.Event{Run: "r", Type: kind, Time: time.Unix(1e9, 0).UTC()}))
	}
	return append(lines, chain.Seal(key))
}

func ExampleVerify() {
	lines := sealedLedger()
	proof, _ := ledger.Verify(lines)
	fmt.Println(proof.Events, "events; sealed:", proof.Signer != nil)

	lines[2] = bytes.Replace(lines[2], []byte("succeeded"), []byte("failed"), 1)
	_, err := ledger.Verify(lines)
	fmt.Println(err)
	// Output:
	// 5 events; sealed: true
	// line 3: changed: its digest is not the prev of line 4
}

func TestAnExportNeedsOnlyTheStandardLibrary(t *testing.T) {
	var e struct {
		Prev string
		Data struct{ Signature string }
	}
	prev := ""
	for i, line := range sealedLedger() {
		if err := json.Unmarshal(line, &e); err != nil || e.Prev != prev {
			t.Fatalf("line %d: prev %q, want %q (%v)", i+1, e.Prev, prev, err)
		}
		prev = fmt.Sprintf("%x", sha256.Sum256(line))
	}
	signature, _ := hex.DecodeString(e.Data.Signature)
	if !ed25519.Verify(key.Public().(ed25519.PublicKey), []byte("rostrum-seal-v1:"+e.Prev), signature) {
		t.Error("the seal's signature is not of the documented text")
	}
}

func TestEveryChangedByteIsBlamedOnItsLine(t *testing.T) {
	whole := sealedLedger()
	for n, line := range whole {
		for i := range line {
			lines := slices.Clone(whole)
			lines[n] = bytes.Clone(line)
			lines[n][i] ^= 1
			proof, err := ledger.Verify(lines)
			if err == nil && proof.Signer == nil && n == len(whole)-1 {
				continue // the last line is no longer a seal, and the proof says so
			}
			if want := fmt.Sprintf("line %d:", n+1); err == nil || !strings.HasPrefix(err.Error(), want) {
				t.Fatalf("%s\ngot %v, want %s", lines[n], err, want)
			}
		}
	}
}

func TestLinesOutOfPlace(t *testing.T) {
	l := sealedLedger()
	edited := bytes.Replace(l[3], []byte("succeeded"), []byte("failed"), 1)
	rechained := bytes.Replace(l[4], []byte(ledger.Digest(l[3])), []byte(ledger.Digest(edited)), 1)
	for want, lines := range map[string][][]byte{
		"line 4: changed, and perhaps line 3 too": {l[0], l[1], append(bytes.Clone(l[2]), ' '), edited, l[4]},

		"line 1: missing":               nil,
		"line 1: event 1 is missing":    l[1:],
		"line 3: event 3 is missing":    {l[0], l[1], l[3], l[4]},
		"line 2: event 2 is missing or": {l[0], l[2], l[1], l[3], l[4]},
		"line 6: it follows the seal":   append(slices.Clone(l), l[4]),
		"line 5: the seal's signature":  {l[0], l[1], l[2], edited, rechained},
	} {
		if _, err := ledger.Verify(lines); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if proof, err := ledger.Verify(l[:4]); err != nil || proof.Signer != nil {
		t.Errorf("a ledger cut short: got %+v, %v; want no signer", proof, err)
	}
}

func TestAUsersValueIsNeverAReference(t *testing.T) {
	var chain ledger.Chain
	lookalike := ledger.NewValue([]byte(`{"sha256":"abc","size":3}`))
	large := ledger.NewValue([]byte(`"` + strings.Repeat("x", ledger.MaxInline) + `"`))
	proof, err := ledger.Verify([][]byte{chain.Append(&ledger.Event{Data: ledger.Data{Output: lookalike, Log: large}})})
	if err != nil || len(proof.Blobs) != 1 || proof.Blobs[0].SHA256 != large.SHA256 {
		t.Fatalf("got %+v, %v; want only the large value", proof, err)
	}
}

// FuzzVerify checks that a key vouches for the one ledger that it sealed and no
// other, and that a refusal names a line.
func FuzzVerify(f *testing.F) {
	signer := ed25519.NewKeyFromSeed(bytes.Repeat([]byte{1}, ed25519.SeedSize))
	var chain ledger.Chain
	large := ledger.NewValue([]byte(`"` + string(bytes.Repeat([]byte("x"), ledger.MaxInline)) + `"`))
	event := func(kind ledger.Type, data ledger.Data) []byte {
		return chain.Append(&ledger.Event{Run: "r", Type: kind, Time: time.Unix(1e9, 0).UTC(), Data: data})
	}
	newline := []byte("\n")
	lines := [][]byte{event(ledger.RunSubmitted, ledger.Data{}), event(ledger.RunSucceeded, ledger.Data{Output: large}), chain.Seal(signer)}
	sealed := bytes.Join(lines, newline)
	f.Add(sealed)
	f.Add(bytes.Join(lines[:2], newline))
	f.Add([]byte(`{"seq":1,"type":"run.sealed","data":{"output":null,"public_key":"00"}}`))
	namesLine := regexp.MustCompile(`^line [1-9][0-9]*: `)
	f.Fuzz(func(t *testing.T, export []byte) {
		proof, err := ledger.Verify(bytes.Split(export, newline))
		if err != nil && !namesLine.MatchString(err.Error()) {
			t.Fatalf("no line is named in: %v", err)
		}
		if vouched := err == nil && proof.Signer.Equal(signer.Public()); vouched != bytes.Equal(export, sealed) {
			t.Fatalf("got %+v, %v", proof, err)
		}
	})
}
