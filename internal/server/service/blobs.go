package service

import (
	"context"
	"encoding/json"
	"maps"
	"math"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"example.com/rostrum/internal/server/streams"
	"example.com/rostrum/ledger"
)

const blobCacheBytes = 256 << 20

// blobCache is the engine's view of BLOBS. It is safe for concurrent use.
type blobCache struct {
	ctx        context.Context
	blobs      streams.Blobs
	keepTrying func(func() error) error

	prunes atomic.Uint64 // so far; what was read before one may not be cached after it

	mu      sync.Mutex
	unsaved map[blobKey][]byte
	saved   *simplelru.LRU[blobKey, []byte]
	bytes   int // of saved
}

type blobKey struct{ run, digest string }

func newBlobCache(ctx context.Context, blobs streams.Blobs, keepTrying func(func() error) error) *blobCache {
	saved, _ := simplelru.NewLRU[blobKey, []byte](math.MaxInt, nil) // keep bounds it, in bytes
	return &blobCache{ctx: ctx, blobs: blobs, keepTrying: keepTrying, unsaved: map[blobKey][]byte{}, saved: saved}
}

// Get waits out an outage of storage, during which nothing could be committed anyway.
func (c *blobCache) Get(run string, v *ledger.Value) ([]byte, error) {
	key := blobKey{run, v.SHA256}
	data := c.cached(key)
	if data != nil {
		return data, nil
	}
	prunes := c.prunes.Load()
	err := c.keepTrying(func() (err error) {
		data, err = c.blobs.Get(c.ctx, run, v.SHA256)
		return err
	})
	if err != nil {
		return nil, err
	}
	c.keep(key, data)
	if c.prunes.Load() != prunes {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.dropLocked(key)
	}
	return data, nil
}

func (c *blobCache) cached(key blobKey) []byte {
	c.mu.Lock()
	defer c.mu.Unlock()
	if data, ok := c.saved.Get(key); ok {
		return data
	}
	return c.unsaved[key]
}

// Hold keeps a new blob until flush has stored it.
func (c *blobCache) Hold(run string, v *ledger.Value, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if key := (blobKey{run, v.SHA256}); !c.saved.Contains(key) {
		c.unsaved[key] = data
	}
}

// flush stores every blob that is held.
func (c *blobCache) flush(beforeResend func(context.Context, error) error) error {
	c.mu.Lock()
	unsaved := maps.Clone(c.unsaved)
	c.mu.Unlock()
	for key, data := range unsaved {
		for err := c.put(c.ctx, key, data); err != nil; err = c.put(c.ctx, key, data) {
			if err := beforeResend(c.ctx, err); err != nil {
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
			if err := c.store(ctx, run, v, raw); err != nil {
				return err
			}
		}
	}
	return nil
}

// storeBundle is storeAhead for a git bundle, which is a blob however small.
func (c *blobCache) storeBundle(ctx context.Context, run string, data []byte) error {
	return c.store(ctx, run, ledger.NewBlob(data), data)
}

func (c *blobCache) store(ctx context.Context, run string, v *ledger.Value, data []byte) error {
	key := blobKey{run, v.SHA256}
	if c.cached(key) != nil {
		return nil
	}
	return c.put(ctx, key, data)
}

func (c *blobCache) put(ctx context.Context, key blobKey, data []byte) error {
	err := c.blobs.Put(ctx, key.run, key.digest, data)
	if err == nil {
		c.keep(key, data)
	}
	return err
}

// forget drops the blobs of runs that have been pruned.
func (c *blobCache) forget(runs map[string]bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.prunes.Add(1)
	for _, key := range c.saved.Keys() {
		if runs[key.run] {
			c.dropLocked(key)
		}
	}
}

func (c *blobCache) dropLocked(key blobKey) {
	data, _ := c.saved.Peek(key)
	c.saved.Remove(key)
	c.bytes -= len(data)
}

// keep caches a blob that is known to be stored.
func (c *blobCache) keep(key blobKey, data []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.unsaved, key)
	if c.saved.Contains(key) {
		return
	}
	c.saved.Add(key, data)
	c.bytes += len(data)
	for c.bytes > blobCacheBytes && c.saved.Len() > 1 {
		_, oldest, _ := c.saved.RemoveOldest()
		c.bytes -= len(oldest)
	}
}
