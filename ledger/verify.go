package ledger

import (
	"bytes"
	"crypto/ed25519"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/base/pack"
)

// Proof is what Verify found in an unbroken ledger.
type Proof struct {
	Run    string
	Events int
	// Signer is the key that sealed the ledger. It is nil if there is no seal,
	// and then lines may be missing from the end, or all of them rewritten.
	Signer ed25519.PublicKey
	// Blobs are the values that the ledger names but doesn't hold, each once.
	Blobs []*Value
}

// Verify checks the chain and the seal of a ledger's lines, given without
// their newlines. The error names the first line that is wrong.
func Verify(lines [][]byte) (*Proof, error) {
	if len(lines) == 0 {
		return nil, errors.New("line 1: missing: the ledger is empty")
	}
	var chain Chain
	proof := &Proof{Events: len(lines)}
	seen := map[string]bool{}
	for i, line := range lines {
		before := chain
		e, err := chain.Accept(line)
		if errors.Is(err, errUnlinked) {
			return nil, blame(lines, i)
		}
		if err == nil && e.Type == RunSealed {
			proof.Signer, err = checkSeal(&before, e, line)
		}
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", i+1, err)
		}
		proof.Run = e.Run
		for _, blob := range e.Blobs() {
			if !seen[blob.SHA256] {
				seen[blob.SHA256] = true
				proof.Blobs = append(proof.Blobs, blob)
			}
		}
	}
	return proof, nil
}

// blame says which side of the broken link before lines[i] was changed: the
// line before, if what follows still vouches for this one.
func blame(lines [][]byte, i int) error {
	var this, next Event
	_ = json.Unmarshal(lines[i], &this) // Accept has just decoded it
	_, _, vouched := signature(&this)
	if i+1 < len(lines) && json.Unmarshal(lines[i+1], &next) == nil {
		vouched = next.Prev == Digest(lines[i])
	}
	if vouched && i > 0 {
		return fmt.Errorf("line %d: changed: its digest is not the prev of line %d", i, i+1)
	}
	if i > 0 {
		return fmt.Errorf("line %d: changed, and perhaps line %d too: %w", i+1, i, errUnlinked)
	}
	return fmt.Errorf("line 1: changed: %w", errUnlinked)
}

func checkSeal(before *Chain, e *Event, line []byte) (ed25519.PublicKey, error) {
	// Only seals after the first kind say which they are.
	var later struct{ Data struct{ Version int } }
	if json.Unmarshal(line, &later) == nil && later.Data.Version > sealVersion {
		return nil, fmt.Errorf("the seal can't be checked: %w", pack.Newer(later.Data.Version, sealVersion))
	}
	key, sig, ok := signature(e)
	if !ok {
		return nil, errors.New("the seal's signature doesn't match: it, or the lines before it, were rewritten")
	}
	if !bytes.Equal(line, jsonv.Must(before.seal(key, sig))) {
		return nil, errors.New("changed: it is not the seal of the lines before it")
	}
	return key, nil
}

func signature(e *Event) (key ed25519.PublicKey, sig []byte, valid bool) {
	key, keyErr := hex.DecodeString(e.Data.PublicKey)
	sig, sigErr := hex.DecodeString(e.Data.Signature)
	valid = keyErr == nil && sigErr == nil && len(key) == ed25519.PublicKeySize &&
		ed25519.Verify(key, []byte(sealPrefix+e.Prev), sig)
	return key, sig, valid
}
