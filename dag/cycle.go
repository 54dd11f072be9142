package dag

import (
	"fmt"
	"slices"
)

// CycleError says that some nodes need each other.
type CycleError struct {
	// Cycles has one cycle for each strongly connected component: a shortest one
	// through its lowest node, starting there. Each node needs the next, and the
	// last needs the first. Cycles are sorted by their first node.
	Cycles [][]int
}

func (e *CycleError) Error() string {
	if len(e.Cycles) == 0 {
		return "dependency cycle"
	}
	first := e.Cycles[0]
	text := fmt.Sprint("dependency cycle through nodes ", first[:min(len(first), 10)])
	if len(first) > 10 {
		text += fmt.Sprintf(" and %d more", len(first)-10)
	}
	if len(e.Cycles) > 1 {
		text += fmt.Sprintf(" (one of %d cycles)", len(e.Cycles))
	}
	return text
}

func (g *Graph) cycles() [][]int {
	component := g.components()
	seen := make([]bool, g.Len())
	cameFrom := slices.Repeat([]int{-1}, g.Len())
	var cycles [][]int
	for i, c := range component {
		if seen[c] {
			continue
		}
		seen[c] = true
		if cycle := g.shortestCycle(i, component, cameFrom); cycle != nil {
			cycles = append(cycles, cycle)
		}
	}
	return cycles
}

// shortestCycle searches breadth first within start's component, so the
// searches of all components together touch each edge once.
func (g *Graph) shortestCycle(start int, component, cameFrom []int) []int {
	for queue := []int{start}; len(queue) > 0; queue = queue[1:] {
		node := queue[0]
		for _, need := range g.Needs(node) {
			if need == start {
				cycle := []int{node}
				for node != start {
					node = cameFrom[node]
					cycle = append(cycle, node)
				}
				slices.Reverse(cycle)
				return cycle
			}
			if component[need] == component[start] && cameFrom[need] < 0 {
				cameFrom[need] = node
				queue = append(queue, need)
			}
		}
	}
	return nil
}

// components labels each node with one node of its strongly connected
// component, by Kosaraju's algorithm.
func (g *Graph) components() []int {
	var order []int
	seen := make([]bool, g.Len())
	for root := range seen {
		order = append(order, g.needs.postorder(root, seen)...)
	}
	clear(seen)
	component := make([]int, g.Len())
	for _, root := range slices.Backward(order) {
		for _, node := range g.dependents.postorder(root, seen) {
			component[node] = root
		}
	}
	return component
}

// postorder lists the nodes not yet seen that root leads to. It walks depth first,
// on a stack of its own because a chain can be as long as the graph.
func (l *lists) postorder(root int, seen []bool) (order []int) {
	if seen[root] {
		return nil
	}
	seen[root] = true
	type visit struct{ node, followed int }
	for stack := []visit{{node: root}}; len(stack) > 0; {
		top := &stack[len(stack)-1]
		switch rest := l.at(top.node)[top.followed:]; {
		case len(rest) == 0:
			order, stack = append(order, top.node), stack[:len(stack)-1]
		case seen[rest[0]]:
			top.followed++
		default:
			seen[rest[0]] = true
			stack = append(stack, visit{node: rest[0]})
		}
	}
	return order
}
