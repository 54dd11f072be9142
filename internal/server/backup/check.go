package backup

import (
	"errors"
	"fmt"

	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

// checker verifies one run's ledger on its way into or out of a backup.
type checker struct {
	run string
	sum *store.Summary
	// blobs, if set, must have every blob that the ledger names.
	blobs blobSet

	// Once the lines have passed, one of these is set, unless they could not be read.
	proof *ledger.Proof
	fault error
}

// passing yields the same lines, and then ledger.ErrDamaged if they are not the run's whole ledger.
func (c *checker) passing(batches ledger.Batches) ledger.Batches {
	return func(yield func([][]byte, error) bool) {
		var v ledger.Verifier
		var outcome ledger.Type // of the event before the seal
		for lines, err := range batches {
			if err != nil {
				yield(nil, err)
				return
			}
			var fault error
			for _, line := range lines {
				var e *ledger.Event
				if e, fault = v.Add(line); e != nil && e.Type != ledger.RunSealed {
					outcome = e.Type
				}
			}
			if fault != nil {
				break
			}
			if !yield(lines, nil) {
				return
			}
		}
		if c.proof, c.fault = v.Proof(); c.fault == nil {
			c.fault = c.compare(outcome)
		}
		if c.fault != nil {
			yield(nil, fmt.Errorf("%w: %w", ledger.ErrDamaged, c.fault))
		}
	}
}

func (c *checker) compare(outcome ledger.Type) error {
	switch {
	case c.proof.Run != c.run || c.sum != nil && c.sum.Run != c.run:
		return errors.New("it holds another run's records")
	case c.sum != nil && c.proof.Signer == nil:
		return errors.New("it has ended, but has no seal")
	case c.sum != nil && string(outcome) != "run."+c.sum.Status: // which no signature covers
		return errors.New("its summary has another outcome than its ledger")
	}
	for _, v := range c.proof.Blobs {
		if c.blobs != nil && !c.blobs[c.proof.BlobOwner][v.SHA256] {
			return fmt.Errorf("it lacks blob %.64s", v.SHA256)
		}
	}
	return nil
}

// blobSet has the digests of the blobs so far in a backup, by their owner. Its writer and its reader keep the same one.
type blobSet map[string]map[string]bool

func (s blobSet) add(owner, digest string) {
	if s[owner] == nil {
		s[owner] = map[string]bool{}
	}
	s[owner][digest] = true
}

// passed forgets the blobs of a run that has ended, since the children that share them ended before it.
func (s blobSet) passed(run string, sum *store.Summary) {
	if sum != nil {
		delete(s, run)
	}
}
