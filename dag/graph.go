// Package dag checks a dependency graph, orders it and tracks which nodes are
// ready, all in time proportional to its nodes and edges. Nodes are the
// integers 0 to n-1.
package dag

import (
	"fmt"
	"slices"
)

// Graph is an acyclic dependency graph. It never changes, so it is safe for
// concurrent use.
type Graph struct {
	needs, dependents lists
}

// lists holds one ascending list of nodes for each node, in two allocations.
type lists struct {
	starts []int
	nodes  []int
}

func (l *lists) at(i int) []int {
	return l.nodes[l.starts[i]:l.starts[i+1]:l.starts[i+1]]
}

// New returns the graph in which node i needs the nodes in needs[i]. A list may
// repeat a node. If nodes need each other, the error is a *CycleError.
func New(needs [][]int) (*Graph, error) {
	g := &Graph{needs: lists{starts: make([]int, 1, len(needs)+1)}}
	for i, list := range needs {
		for _, need := range list {
			if need < 0 || need >= len(needs) {
				return nil, fmt.Errorf("node %d needs node %d, but the nodes are 0 to %d", i, need, len(needs)-1)
			}
		}
		g.needs.add(list)
	}
	g.dependents = g.needs.reversed()
	if len(g.Order()) < len(needs) {
		return nil, &CycleError{Cycles: g.cycles()}
	}
	return g, nil
}

// add appends the next node's list, sorted and without repeats.
func (l *lists) add(list []int) {
	start := len(l.nodes)
	l.nodes = append(l.nodes, list...)
	slices.Sort(l.nodes[start:])
	l.nodes = l.nodes[:start+len(slices.Compact(l.nodes[start:]))]
	l.starts = append(l.starts, len(l.nodes))
}

func (l *lists) reversed() lists {
	r := lists{starts: make([]int, len(l.starts)), nodes: make([]int, len(l.nodes))}
	for _, node := range l.nodes {
		r.starts[node+1]++
	}
	for i := 1; i < len(r.starts); i++ {
		r.starts[i] += r.starts[i-1]
	}
	next := slices.Clone(r.starts)
	for i := range len(l.starts) - 1 {
		for _, node := range l.at(i) {
			r.nodes[next[node]] = i
			next[node]++
		}
	}
	return r
}

// Len is the number of nodes.
func (g *Graph) Len() int { return len(g.needs.starts) - 1 }

// Needs lists the nodes that i needs, ascending. Callers must not write to it.
func (g *Graph) Needs(i int) []int { return g.needs.at(i) }

// Dependents lists the nodes that need i, ascending. Callers must not write to it.
func (g *Graph) Dependents(i int) []int { return g.dependents.at(i) }

// Order lists every node after all that it needs. It is stable: nodes keep
// their own order, except that one which comes before a need is put off until
// just after its last need.
func (g *Graph) Order() []int {
	order := make([]int, 0, g.Len())
	waiting := g.Frontier().waiting
	for i := range waiting {
		if waiting[i] > 0 {
			continue
		}
		order = append(order, i)
		for next := len(order) - 1; next < len(order); next++ {
			for _, d := range g.Dependents(order[next]) {
				waiting[d]--
				if waiting[d] == 0 && d < i {
					order = append(order, d)
				}
			}
		}
	}
	return order
}
