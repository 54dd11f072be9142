package cli

import (
	"bytes"
	"crypto/rand"
	"io"
	"os"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestASpoolKeepsLittleInMemoryAndLeavesNoFile(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	var spool Spool
	defer spool.Close()
	for _, size := range []int{3 * spoolMemory, 10} {
		data := make([]byte, size)
		_, _ = rand.Read(data)
		expect.NoError(t, spool.Fill(func(w io.Writer) error {
			_, err := io.Copy(w, io.LimitReader(bytes.NewReader(data), int64(size)))
			return err
		}))
		for range 2 {
			if got := expect.Must(io.ReadAll(spool.Reader())); !bytes.Equal(got, data) {
				t.Errorf("got %d bytes back, which are not the %d written", len(got), size)
			}
		}
		if files := expect.Must(os.ReadDir(dir)); len(files) > 0 || len(spool.memory) > spoolMemory {
			t.Errorf("it has left %v, and holds %d bytes", files, len(spool.memory))
		}
	}
}
