package service

import (
	"container/list"
	"context"
	"encoding/json"
	"maps"
	"sync"

	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
)

const blobCacheBytes = 256 << 20

// blobCache is the engine's view of BLOBS. It is safe for concurrent use.
type blobCache struct {
	ctx     context.Context
	blobs   streams.Blobs
	persist func(func() error) error

	mu      sync.Mutex
	unsaved map[blobKey]*blob
	saved   map[blobKey]*list.Element
	recent  list.List // of *blob, most recently used first
	bytes   int
}

type blobKey struct{ run, digest string }

type blob struct {
	key  blobKey
	data []byte
}

func newBlobCache(ctx context.Context, blobs streams.Blobs, persist func(func() error) error) *blobCache {
	return &blobCache{ctx: ctx, blobs: blobs, persist: persist, unsaved: map[blobKey]*blob{}, saved: map[blobKey]*list.Element{}}
}

func newBlob(run string, v *ledger.Value, data []byte) *blob {
	return &blob{blobKey{run, v.SHA256}, data}
}

// Get waits out an outage of storage, during which nothing could be committed anyway.
func (c *blobCache) Get(run string, v *ledger.Value) ([]byte, error) {
	b := newBlob(run, v, nil)
	if data := c.cached(b.key); data != nil {
		return data, nil
	}
	err := c.persist(func() (err error) {
		b.data, err = c.blobs.Get(c.ctx, run, v.SHA256)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.keep(b)
	return b.data, nil
}

// load returns any value's JSON, or nil for no value.
func (c *blobCache) load(run string, v *ledger.Value) (json.RawMessage, error) {
	switch {
	case v == nil:
		return nil, nil
	case v.IsBlob():
		return c.Get(run, v)
	}
	return v.JSON, nil
}

func (c *blobCache) cached(key blobKey) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := c.unsaved[key]; b != nil {
		return b.data
	}
	if el := c.saved[key]; el != nil {
		c.recent.MoveToFront(el)
		return el.Value.(*blob).data
	}
	return nil
}

// Hold keeps a new blob until flush has stored it.
func (c *blobCache) Hold(run string, v *ledger.Value, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b := newBlob(run, v, data); c.saved[b.key] == nil {
		c.unsaved[b.key] = b
	}
}

// flush stores every blob that is held.
func (c *blobCache) flush(retry func(context.Context, error) error) error {
	c.mu.Lock()
	unsaved := maps.Clone(c.unsaved)
	c.mu.Unlock()
	for _, b := range unsaved {
		for err := c.put(c.ctx, b); err != nil; err = c.put(c.ctx, b) {
			if err := retry(c.ctx, err); err != nil {
				return err
			}
		}
	}
	return nil
}

// storeAhead stores those of the values that will be blobs, so that the commit
// that names them, which every run shares, doesn't have to wait for that.
func (c *blobCache) storeAhead(ctx context.Context, run string, values ...json.RawMessage) error {
	for _, raw := range values {
		if v := ledger.NewValue(raw); v.IsBlob() {
			if err := c.store(ctx, newBlob(run, v, raw)); err != nil {
				return err
			}
		}
	}
	return nil
}

// storeBundle is storeAhead for a git bundle, which is a blob however small.
func (c *blobCache) storeBundle(ctx context.Context, run string, data []byte) error {
	return c.store(ctx, newBlob(run, ledger.NewBlob(data), data))
}

func (c *blobCache) store(ctx context.Context, b *blob) error {
	if c.cached(b.key) != nil {
		return nil
	}
	return c.put(ctx, b)
}

func (c *blobCache) put(ctx context.Context, b *blob) error {
	err := c.blobs.Put(ctx, b.key.run, b.key.digest, b.data)
	if err == nil {
		c.keep(b)
	}
	return err
}

// keep caches a blob that is known to be stored.
func (c *blobCache) keep(b *blob) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.unsaved, b.key)
	if c.saved[b.key] != nil {
		return
	}
	c.saved[b.key] = c.recent.PushFront(b)
	for c.bytes += len(b.data); c.bytes > blobCacheBytes && c.recent.Len() > 1; {
		oldest := c.recent.Remove(c.recent.Back()).(*blob)
		delete(c.saved, oldest.key)
		c.bytes -= len(oldest.data)
	}
}
