// Package reduce finds the edges that a drawing of a graph can leave out. It is apart
// from package dag so that only programs which draw link the library.
package reduce

import (
	"slices"
	"strconv"

	heimdalr "github.com/heimdalr/dag"

	"example.com/rostrum/dag"
)

// The library copies a set of ancestors for each edge, so its time grows with the product of these.
const maxNodes, maxEdges = 500, 2000

// Implied lists for each node, ascending, the needs that it also reaches through another of its
// needs. The other edges are the transitive reduction. In a graph of more than 500 nodes
// or 2,000 edges it finds none, and takes linear time.
func Implied(g *dag.Graph) [][]int {
	implied := make([][]int, g.Len())
	edges := 0
	for i := range g.Len() {
		edges += len(g.Needs(i))
	}
	if g.Len() > maxNodes || edges > maxEdges {
		return implied
	}
	// The library refuses only repeats, cycles and unknown ids, and g has none.
	reduced := heimdalr.NewDAG()
	// In this order no new edge has descendants, so the library keeps the ancestors that it has cached.
	for _, i := range g.Order() {
		_ = reduced.AddVertexByID(strconv.Itoa(i), i)
		for _, need := range g.Needs(i) {
			_ = reduced.AddEdge(strconv.Itoa(need), strconv.Itoa(i))
		}
	}
	reduced.ReduceTransitively()
	for i := range implied {
		implied[i] = slices.DeleteFunc(slices.Clone(g.Needs(i)), func(need int) bool {
			kept, _ := reduced.IsEdge(strconv.Itoa(need), strconv.Itoa(i))
			return kept
		})
	}
	return implied
}
