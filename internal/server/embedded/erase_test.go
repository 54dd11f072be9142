package embedded_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"example.com/rostrum/internal/server/embedded"
	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger/store"
)

// folder is a running bus, with what its HISTORY should hold.
type folder struct {
	*testing.T
	dir     string
	server  *embedded.Server
	storage *streams.Storage
	want    map[string][][]byte
}

func openFolder(t *testing.T, dir string, want map[string][][]byte) *folder {
	t.Helper()
	server, err := embedded.Start(embedded.Config{Dir: dir, Log: slog.New(slog.DiscardHandler)})
	expect.NoError(t, err)
	t.Cleanup(server.Stop)
	f := &folder{T: t, dir: dir, server: server, want: want}
	f.connect(server.Files())
	return f
}

func (f *folder) connect(files streams.Files) {
	f.storage = expect.Must(streams.Open(f.Context(), f.server.Storage(), files))
	f.Cleanup(f.storage.Close)
}

func mark(key string) []byte { return []byte("\x01<" + key + ">") }

func (f *folder) add(key string, size int) {
	data := bytes.Repeat(mark(key), size/len(mark(key))+1)
	expect.NoError(f, f.storage.History.Append(f.Context(), store.Record{Key: key, Data: data}))
	f.want[key] = append(f.want[key], data)
}

func readFiles(dir string) map[string][]byte {
	files := map[string][]byte{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, _ error) error {
		if content, err := os.ReadFile(filepath.Join(dir, path)); err == nil {
			files[path] = content
		}
		return nil
	})
	return files
}

// afterCrash starts another bus on what a crash could have left.
func (f *folder) afterCrash(files map[string][]byte) *folder {
	f.Helper()
	dir := f.TempDir()
	for path, content := range files {
		expect.NoError(f, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o700))
		expect.NoError(f, os.WriteFile(filepath.Join(dir, path), content, 0o600))
	}
	return openFolder(f.T, dir, f.want)
}

func (f *folder) erase(keys ...string) {
	f.Helper()
	expect.NoError(f, f.storage.History.Erase(f.Context(), 0, keys...))
	for path, content := range readFiles(f.dir) {
		for _, key := range keys {
			if f.want[key] = nil; bytes.Contains(content, mark(key)) {
				f.Errorf("%s is still in %s", key, path)
			}
		}
	}
}

func (f *folder) wantWhole() {
	f.Helper()
	for key, want := range f.want {
		var got [][]byte
		for from := uint64(1); ; {
			seq, data, err := f.storage.History.Next(f.Context(), key, from)
			expect.NoError(f, err)
			if seq == 0 {
				break
			}
			got, from = append(got, data), seq+1
		}
		if !slices.EqualFunc(got, want, bytes.Equal) {
			f.Errorf("%s has %d records, want %d, or they differ", key, len(got), len(want))
		}
	}
}

func TestErasureTakesItsRecordsFromEveryBlockAndNoOthers(t *testing.T) {
	t.Parallel()
	f, rng := openFolder(t, t.TempDir(), map[string][][]byte{}), rand.New(rand.NewPCG(1, 1))
	f.add("first", 10)
	for range 40 {
		f.add(fmt.Sprint("mixed", rng.IntN(4)), rng.IntN(500<<10))
	}
	// A block that is emptied while it holds another's tombstones stays on disk.
	for range 20 {
		f.add("long", 500<<10)
	}
	f.erase("mixed0", "first")
	for range 20 {
		f.add("long", 500<<10)
	}
	f.add("mixed1", 10)
	f.add("last", 10)
	f.erase("long", "mixed1", "last", "unknown")
	f.add("later", 10)
	f.wantWhole()
	f.afterCrash(readFiles(f.dir)).wantWhole()
}

func TestErasureChangesOnlyItsOwnBytes(t *testing.T) {
	t.Parallel()
	f := openFolder(t, t.TempDir(), map[string][][]byte{})
	f.add("before", 400<<10)
	f.add("gone", 1000)
	f.add("after", 400<<10)
	block := expect.Must(filepath.Glob(filepath.Join(f.dir, "*/*/*/*HISTORY/msgs/*.blk")))[0]
	was, old := expect.Must(os.Stat(block)), expect.Must(os.ReadFile(block))
	f.erase("gone")
	changed := 0
	for i, now := range expect.Must(os.ReadFile(block))[:len(old)] {
		if now != old[i] {
			changed++
		}
	}
	if changed > 1100 || !os.SameFile(was, expect.Must(os.Stat(block))) {
		t.Errorf("%d bytes changed, or the block was written anew", changed)
	}
}

// watched shows the files as they are before and after each step of an erasure.
type watched struct {
	embedded.Files
	look func()
}

func (w watched) Note(stream string, through uint64, seqs []uint64) ([]uint64, error) {
	defer w.look()
	return w.Eraser.Note(stream, through, seqs)
}

func (w watched) Overwrite(stream string, except []uint64, _ sync.Locker) error {
	return w.Eraser.Overwrite(stream, except, w)
}

func (w watched) Lock()   { w.look() }
func (w watched) Unlock() { w.look() }

func TestCrashInAnErasureLosesNothingElseAndARepeatFinishesIt(t *testing.T) {
	t.Parallel()
	f := openFolder(t, t.TempDir(), map[string][][]byte{})
	for _, key := range []string{"gone", "kept", "gone", "gone", "gone", "other", "kept"} {
		f.add(key, 9000)
	}
	var moments []map[string][]byte
	f.connect(watched{f.server.Files(), func() { moments = append(moments, readFiles(f.dir)) }})
	f.erase("gone")
	if len(moments) != 5 {
		t.Fatalf("%d moments, want the note's, and two for each stretch of records", len(moments))
	}
	// Each write again, with only every other sector stored.
	for _, write := range []int{1, 3} {
		for parity := range 2 {
			torn := map[string][]byte{}
			for path, old := range moments[write] {
				torn[path] = slices.Clone(old)
				for i, now := 0, moments[write+1][path]; i < len(old) && len(now) == len(old); i++ {
					if i/512%2 == parity {
						torn[path][i] = now[i]
					}
				}
			}
			moments = append(moments, torn)
		}
	}
	for _, files := range moments {
		// What NATS leaves if it is killed while it compacts a block.
		files["jetstream/STORE/streams/ROSTRUM_default_HISTORY/msgs/1.new"] = mark("gone")
		next := f.afterCrash(files)
		// Another erasure comes first, and must leave what is noted but not yet removed.
		expect.NoError(t, next.storage.History.Erase(t.Context(), 0, "unknown"))
		next.erase("gone")
		next.wantWhole()
		next.afterCrash(readFiles(next.dir)).wantWhole()
	}
}
