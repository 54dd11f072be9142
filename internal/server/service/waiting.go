package service

import (
	"context"
	"hash/crc32"
	"slices"
	"sync"
)

// signal wakes one goroutine. Sends that it has not yet seen count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// wait returns true at the next send, or false when ctx ends.
func (s signal) wait(ctx context.Context) bool {
	select {
	case <-s:
		return true
	case <-ctx.Done():
		return false
	}
}

// watchers has a channel for each run that somebody is waiting on.
type watchers map[string]chan struct{}

func (w watchers) watch(run string) <-chan struct{} {
	if w[run] == nil {
		w[run] = make(chan struct{})
	}
	return w[run]
}

func (w watchers) notify(run string) {
	if ch := w[run]; ch != nil {
		close(ch)
		delete(w, run)
	}
}

func (w watchers) notifyAll() {
	for run := range w {
		w.notify(run)
	}
}

// keyedMutex lets callers with different keys, mostly, go on side by side.
type keyedMutex [256]sync.Mutex

func mutexIndex(key string) byte { return byte(crc32.ChecksumIEEE([]byte(key))) }

func (m *keyedMutex) of(key string) *sync.Mutex { return &m[mutexIndex(key)] }

// lock takes the keys' mutexes, each once and in an order that all callers share.
func (m *keyedMutex) lock(keys ...string) (unlock func()) {
	var indexes []byte
	for _, key := range keys {
		indexes = append(indexes, mutexIndex(key))
	}
	slices.Sort(indexes)
	indexes = slices.Compact(indexes)
	for _, i := range indexes {
		m[i].Lock()
	}
	return func() {
		for _, i := range indexes {
			m[i].Unlock()
		}
	}
}
