package minheap_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"example.com/rostrum/internal/base/minheap"
)

type number struct {
	minheap.Place
	value int
}

func (n *number) Before(other *number) bool { return n.value < other.value }

func TestTheLeastIsFirstWhateverIsAddedAndRemoved(t *testing.T) {
	random, all := rand.New(rand.NewPCG(1, 2)), make([]number, 50)
	var h minheap.Heap[*number]
	var values []int
	for range 5000 {
		n := &all[random.IntN(len(all))]
		if n.InHeap() {
			i := slices.Index(values, n.value)
			values = slices.Delete(values, i, i+1)
		}
		h.Remove(n)
		add := random.IntN(3) > 0
		if add {
			n.value = random.IntN(100)
			values = append(values, n.value)
			h.Add(n)
		}
		if n.InHeap() != add || len(h) != len(values) || len(h) > 0 && h[0].value != slices.Min(values) {
			t.Fatalf("after %+v, the heap has %d items, and should have %v", n, len(h), values)
		}
	}
}
