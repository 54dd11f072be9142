package api

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"example.com/rostrum/internal/testing/expect"
)

type anySignature struct{ io.Writer }

func (anySignature) Verify() error { return nil }

// stalled is an upload that has been given so many bytes, and waits for more.
type stalled struct {
	*io.PipeWriter
	done chan error
}

func send(t *testing.T, in *intake, size int) stalled {
	r, w := io.Pipe()
	s := stalled{w, make(chan error, 1)}
	u := in.begin(t.Context(), func() { _ = w.CloseWithError(errors.New("interrupted")) })
	t.Cleanup(func() { _ = w.Close() })
	go func() {
		defer u.end()
		_, err := u.read(r, anySignature{io.Discard})
		s.done <- err
	}()
	go func() { _, _ = w.Write(make([]byte, size)) }()
	synctest.Wait()
	return s
}

func readWhole(t *testing.T, in *intake, size int) (took time.Duration) {
	began, u := time.Now(), in.begin(t.Context(), func() {})
	defer u.end()
	body, err := u.read(strings.NewReader(strings.Repeat("x", size)), anySignature{io.Discard})
	if err != nil || len(body) != size {
		t.Errorf("got %d bytes of %d: %v", len(body), size, err)
	}
	return time.Since(began)
}

func TestSlowUploadsGiveWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := newIntake()
		var slow []stalled
		for range maxUploads {
			slow = append(slow, send(t, in, smallChunks*chunkSize+1))
		}
		expect.Equal(t, len(in.large), largeUploads)
		expect.Equal(t, readWhole(t, in, 100), 0)
		expect.Error(t, <-slow[0].done, "send it again")
		if took := readWhole(t, in, 20<<20); took > slowAfter {
			t.Errorf("a large upload waited %s behind stalled ones", took)
		}
	})
}

func TestLargeUploadsTakeTurnsAndASlowOneKeepsAPlaceThatNobodyWants(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in := newIntake()
		slow := send(t, in, 1<<20)
		time.Sleep(10 * slowAfter)
		readWhole(t, in, 1<<20)
		expect.NoError(t, slow.Close())
		expect.NoError(t, <-slow.done)

		const count, size = 3 * largeUploads, 16 << 20
		began, done := time.Now(), make(chan time.Duration)
		for range count {
			go func() { done <- readWhole(t, in, size) }()
		}
		for range count {
			<-done
		}
		if took := time.Since(began); took < time.Second {
			t.Errorf("%d MiB were read in %s", count*size>>20, took)
		}
		synctest.Wait()
		expect.Equal(t, len(in.large)+len(in.waiting)+in.unverified.Len(), 0)
	})
}

func TestRefusalsArePaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, began := newIntake(), time.Now()
		refuse := func() {
			u := in.begin(t.Context(), func() {})
			u.refuse(strings.NewReader("unread"), func() {})
			u.end()
		}
		for range refusalsAtOnce + 2*refusalsPerSecond {
			refuse()
		}
		expect.Equal(t, time.Since(began).Round(time.Second), 2*time.Second)
		for range 10 * maxUploads {
			go refuse()
			synctest.Wait()
		}
		expect.Equal(t, readWhole(t, in, 100), 0)

		time.Sleep(2 * longestRefusal)
		began = time.Now()
		refuse()
		expect.Equal(t, time.Since(began), 0)
	})
}
