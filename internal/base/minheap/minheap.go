// Package minheap is container/heap for items that know their own place, and so can be taken out from anywhere.
package minheap

import "container/heap"

// Place is embedded in an item. The zero value is in no heap.
type Place struct{ from1 int }

// InHeap reports whether the item is in one.
func (p *Place) InHeap() bool { return p.from1 > 0 }

func (p *Place) place() *Place { return p } //nolint:unused // Item asks for it

// Item is a pointer to something that embeds a Place. Its order must not change while it is in a heap.
type Item[T any] interface {
	Before(other T) bool
	place() *Place
}

// Heap has its least item first, and the others in no useful order.
type Heap[T Item[T]] []T

// Add takes an item that is in no heap.
func (h *Heap[T]) Add(item T) { heap.Push((*items[T])(h), item) }

// Remove takes an item that is in this heap or in none.
func (h *Heap[T]) Remove(item T) {
	if p := item.place(); p.InHeap() {
		heap.Remove((*items[T])(h), p.from1-1)
	}
}

// items keeps the methods that container/heap asks for out of callers' reach.
type items[T Item[T]] []T

func (s *items[T]) Len() int { return len(*s) }

func (s *items[T]) Less(i, j int) bool { return (*s)[i].Before((*s)[j]) }

func (s *items[T]) Swap(i, j int) {
	all := *s
	all[i], all[j] = all[j], all[i]
	all[i].place().from1, all[j].place().from1 = i+1, j+1
}

func (s *items[T]) Push(x any) {
	item, _ := x.(T)
	*s = append(*s, item)
	item.place().from1 = len(*s)
}

func (s *items[T]) Pop() any {
	all, last := *s, len(*s)-1
	item := all[last]
	clear(all[last:])
	*s, item.place().from1 = all[:last], 0
	return item
}
