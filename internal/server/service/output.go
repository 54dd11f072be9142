package service

import (
	"context"
	"io"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/ledger"
)

// WriteOutput writes an output's JSON from an offset. It adds nothing to the cache,
// so its memory doesn't grow with the output, and reads no blob before the offset.
func (s *Service) WriteOutput(ctx context.Context, w io.Writer, output engine.Output, offset int) error {
	out := &skipper{w, offset}
	return ledger.Source{Items: output.Items, Blob: func(w io.Writer, v *ledger.Value) error {
		if data := s.blobs.cached(blobKey{output.BlobOwner, v.SHA256}); data != nil {
			_, err := w.Write(data)
			return err
		}
		if v.Size > out.skip {
			return s.copyBlob(ctx, w, output.BlobOwner, v.SHA256)
		}
		for left := v.Size; left > 0; left -= len(unread) {
			_, _ = w.Write(unread[:min(left, len(unread))]) // it is all skipped
		}
		return nil
	}}.Write(out, output.Value)
}

// unread stands for the bytes of a blob that is skipped.
var unread [64 << 10]byte

// skipper drops the first bytes that it is given.
type skipper struct {
	w    io.Writer
	skip int
}

func (s *skipper) Write(p []byte) (int, error) {
	skipped := min(s.skip, len(p))
	s.skip -= skipped
	if skipped == len(p) {
		return skipped, nil
	}
	n, err := s.w.Write(p[skipped:])
	return skipped + n, err
}
