package service

import (
	"bufio"
	"cmp"
	"context"
	"io"
	"sync"
	"time"

	"example.com/rostrum/internal/server/backup"
)

// backupPatience is how long, in all, a backup keeps prunes waiting while it waits for its own reader.
const backupPatience = 2 * time.Second

// Backup writes every run and the @system ledger, as of one commit. Work goes on meanwhile.
// Prunes wait for it, unless its reader is slow: then it leaves out the runs that they remove.
func (s *Service) Backup(ctx context.Context, w io.Writer) error {
	archiverIdle := func() error { s.archiving.Lock(); defer s.archiving.Unlock(); return nil }
	if err := s.unlessStuck(archiverIdle); err != nil {
		return err
	}
	s.removing.Lock()
	allowPrunes := sync.OnceFunc(s.removing.Unlock)
	defer allowPrunes()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.ctx, cancel)() // the next owner may prune what this is reading
	// A deposed owner would pass off an old state as the present one.
	if err := s.confirmOwnership(ctx); err != nil {
		return err
	}
	s.archiving.Lock()
	snapshot, err := s.store.Backup(ctx)
	s.archiving.Unlock()
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(&impatient{w, backupPatience, allowPrunes}, 64<<10)
	err = backup.Write(ctx, out, snapshot, s.cfg.Storage, func(run string) bool {
		allowPrunes()
		s.removing.Lock() // a prune that is under way may have taken a child's blobs, and not yet the child
		defer s.removing.Unlock()
		return s.pruned(ctx, run) != nil
	})
	return cmp.Or(err, out.Flush())
}

// impatient is a writer that calls a function once its writes have taken so long in all.
type impatient struct {
	io.Writer
	left time.Duration
	then func()
}

func (w *impatient) Write(p []byte) (int, error) {
	began := time.Now()
	defer time.AfterFunc(w.left, w.then).Stop()
	n, err := w.Writer.Write(p)
	if w.left -= time.Since(began); w.left <= 0 {
		w.then()
	}
	return n, err
}
