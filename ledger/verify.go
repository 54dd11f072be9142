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
	// BlobOwner is the id under which those are stored.
	BlobOwner string
}

// Verify checks the chain and the seal of a ledger's lines, given without
// their newlines. The error names the first line that is wrong.
func Verify(lines [][]byte) (*Proof, error) {
	var v Verifier
	for _, line := range lines {
		if _, err := v.Add(line); err != nil {
			return nil, err
		}
	}
	return v.Proof()
}

// Verifier is Verify for lines that come one at a time. The zero value is ready.
type Verifier struct {
	chain Chain
	proof Proof
	seen  map[string]bool
	// unlinked is a line that doesn't follow from the one before. The next says which of the two was changed.
	unlinked []byte
	fault    error
}

// Add takes the next line and returns its event, or nil if the ledger is wrong.
// The error may come only with the line after, or from Proof.
func (v *Verifier) Add(line []byte) (*Event, error) {
	if v.fault == nil && v.unlinked != nil {
		v.fault = blame(v.proof.Events, v.unlinked, line)
	}
	if v.fault != nil {
		return nil, v.fault
	}
	before := v.chain
	e, err := v.chain.Accept(line)
	if errors.Is(err, errUnlinked) {
		v.unlinked = bytes.Clone(line)
		return nil, nil
	}
	if err == nil && e.Type == RunSealed {
		v.proof.Signer, err = checkSeal(&before, e, line)
	}
	if err != nil {
		v.fault = fmt.Errorf("line %d: %w", v.proof.Events+1, err)
		return nil, v.fault
	}
	v.proof.Run = e.Run
	if v.proof.Events++; v.proof.Events == 1 {
		v.proof.BlobOwner = e.Data.Parent.BlobOwner(e.Run)
	}
	for _, blob := range e.Blobs() {
		if v.seen == nil {
			v.seen = map[string]bool{}
		}
		if !v.seen[blob.SHA256] {
			v.seen[blob.SHA256] = true
			v.proof.Blobs = append(v.proof.Blobs, blob)
		}
	}
	return e, nil
}

// Proof says what the lines that were added prove.
func (v *Verifier) Proof() (*Proof, error) {
	switch {
	case v.fault != nil:
		return nil, v.fault
	case v.unlinked != nil:
		return nil, blame(v.proof.Events, v.unlinked, nil)
	case v.proof.Events == 0:
		return nil, errors.New("line 1: missing: the ledger is empty")
	}
	proof := v.proof
	return &proof, nil
}

// blame says which side of the broken link between line i and the unlinked one was
// changed: line i, if what follows still vouches for the other.
func blame(i int, unlinked, following []byte) error {
	var this, next Event
	_ = json.Unmarshal(unlinked, &this) // Accept has decoded it
	_, _, vouched := signature(&this)
	if json.Unmarshal(following, &next) == nil {
		vouched = next.Prev == Digest(unlinked)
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
