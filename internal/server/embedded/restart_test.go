package embedded

import (
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"testing"

	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
	"example.com/rostrum/ledger/store"
)

func TestRestartDoesNotPassOverDamage(t *testing.T) {
	t.Parallel()
	dir, damaged := filepath.Join(t.TempDir(), "store"), make(chan error, 1)
	s := expect.Must(Start(Config{Dir: dir, Log: slog.New(slog.DiscardHandler), Damaged: func(err error) { damaged <- err }}))
	defer s.Stop()
	storage := expect.Must(streams.Open(t.Context(), s.Storage(), s.Files()))
	defer storage.Close()
	expect.NoError(t, storage.Blobs.Stream.AppendOnce(t.Context(), store.Record{Key: "key", Data: []byte("acknowledged")}))

	expect.NoError(t, os.RemoveAll(expect.Must(filepath.Glob(filepath.Join(dir, "jetstream", "*", "streams", "*_BLOBS")))[0]))
	shutDown(s.ns.Load())
	expect.Until(t, "the restart to be refused", func() bool { return len(damaged) > 0 })
	if err := <-damaged; !errors.Is(err, ledger.ErrDamaged) {
		t.Errorf("got %v, want ErrDamaged", err)
	}
}
