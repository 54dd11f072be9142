package api

import (
	"bufio"
	"encoding/hex"
	"errors"

	"example.com/rostrum/ledger"
)

func (r request) after() (uint64, error) { return query(r, "after", 0, "an event's seq", parseSeq) }

func (a *api) ledger(r request, run string) error {
	after, err := r.after()
	if err != nil {
		return err
	}
	lines, _, err := r.svc.Lines(r.Context(), run, after)
	if err != nil {
		return err
	}
	r.w.Header().Set("Content-Type", "application/x-ndjson")
	out := bufio.NewWriter(r.w)
	for _, line := range lines {
		_, _ = out.Write(line)
		_ = out.WriteByte('\n')
	}
	_ = out.Flush() // the client has gone
	return nil
}

func (a *api) blob(r request, run string) error {
	return r.respondBytes(r.svc.Blob(r.Context(), run, r.PathValue("digest")))
}

// verification says whether a stored ledger is whole. Fault is empty if it is.
type verification struct {
	Fault     string `json:"fault"`
	Events    int    `json:"events"`
	Blobs     int    `json:"blobs"`
	PublicKey string `json:"public_key,omitempty"`
}

func (a *api) verify(r request, run string) error {
	lines, _, err := r.svc.Lines(r.Context(), run, 0)
	if errors.Is(err, ledger.ErrDamaged) {
		return r.respond(verification{Fault: err.Error()}, nil)
	} else if err != nil {
		return err
	}
	proof, err := ledger.Verify(lines)
	if err != nil {
		return r.respond(verification{Fault: err.Error(), Events: len(lines)}, nil)
	}
	found := verification{Events: proof.Events, PublicKey: hex.EncodeToString(proof.Signer)}
	for _, blob := range proof.Blobs {
		// Blob checks what it reads against the digest.
		_, err := r.svc.Blob(r.Context(), run, blob.SHA256)
		if cutShort(err) {
			return err
		} else if err != nil {
			found.Fault = err.Error()
			break
		}
		found.Blobs++
	}
	return r.respond(found, nil)
}
