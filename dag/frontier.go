package dag

// Frontier follows one pass through a graph: which nodes have ended, and which
// that makes ready. It is not safe for concurrent use.
type Frontier struct {
	graph   *Graph
	waiting []int32
	ended   []bool
}

// Frontier starts a pass in which no node has ended.
func (g *Graph) Frontier() *Frontier {
	f := &Frontier{graph: g, waiting: make([]int32, g.Len()), ended: make([]bool, g.Len())}
	for i := range f.waiting {
		f.waiting[i] = int32(len(g.Needs(i))) //nolint:gosec // A list of 2^31 nodes would not fit in memory.
	}
	return f
}

// Roots lists the nodes that need nothing, ascending, whether or not they have ended.
func (f *Frontier) Roots() []int {
	var roots []int
	for i := range f.waiting {
		if len(f.graph.Needs(i)) == 0 {
			roots = append(roots, i)
		}
	}
	return roots
}

// Done ends node i and lists, ascending, the nodes whose last need it was. A
// node may end before it is ready, as a cancelled step does; it is still listed
// when its own last need ends. Ending a node again changes nothing.
func (f *Frontier) Done(i int) []int {
	if f.ended[i] {
		return nil
	}
	f.ended[i] = true
	var ready []int
	for _, d := range f.graph.Dependents(i) {
		f.waiting[d]--
		if f.waiting[d] == 0 {
			ready = append(ready, d)
		}
	}
	return ready
}

// Waiting counts the needs of node i that have not ended.
func (f *Frontier) Waiting(i int) int { return int(f.waiting[i]) }
