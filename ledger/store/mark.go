package store

import (
	"cmp"
	"slices"
	"sync"

	"example.com/rostrum/ledger"
)

// mark says that HISTORY holds every line committed up to a point, so that the journal before it
// is no longer needed. A large one is committed in pieces, each with a part of its Tips or its State.
type mark struct {
	Through uint64 `json:"through"`
	// Tips are those of the runs that were live at Through.
	Tips []ledger.Tip `json:"tips,omitempty"`
	// State is what the owner keeps outside runs, such as tokens.
	State []byte `json:"state,omitempty"`
	// Follows counts the pieces before this one.
	Follows int64 `json:"follows,omitempty"`
}

// A piece with both of these still fits one frame.
const pieceTips, pieceState = 2048, 192 << 10

// groups cuts a mark up, so that the commits of runs go between its pieces. Whole,
// the mark of 100,000 live runs would hold them all up for a third of a second.
func (m *mark) groups() (groups []*group) {
	for tips, state := m.Tips, m.State; ; {
		t, s := min(len(tips), pieceTips), min(len(state), pieceState)
		piece := &mark{Through: m.Through, Tips: tips[:t], State: state[:s], Follows: int64(len(groups))}
		if tips, state = tips[t:], state[s:]; len(tips)+len(state) == 0 {
			return append(groups, &group{Mark: piece})
		}
		groups = append(groups, &group{Piece: piece})
	}
}

// piece returns the group's piece of a mark, last or not, or nil.
func (g *group) piece() *mark { return cmp.Or(g.Mark, g.Piece) }

// pieces are the groups of one mark, in order.
type pieces []*group

// add takes the journal's next group, and returns the mark that this completes, if any.
// One that a crash cut short, or that has lost a piece, is never complete.
func (p *pieces) add(g *group) (whole pieces) {
	switch next := g.piece(); {
	case next == nil:
		return nil
	case next.Follows == 0:
		*p = pieces{g}
	case next.Follows == int64(len(*p)) && next.Through == (*p)[0].piece().Through:
		*p = append(*p, g)
	default:
		*p = nil
	}
	if g.Mark != nil {
		whole, *p = *p, nil
	}
	return whole
}

func (p pieces) size() (n int) {
	for _, g := range p {
		n += g.size
	}
	return n
}

func (p pieces) tips() (tips []ledger.Tip) {
	for _, g := range p {
		tips = append(tips, g.piece().Tips...)
	}
	return tips
}

// state leaves the joining to whoever first wants it, since commits wait for its caller.
func (p pieces) state() func() []byte {
	parts := make([][]byte, len(p))
	for i, g := range p {
		parts[i] = g.piece().State
	}
	return sync.OnceValue(func() []byte { return slices.Concat(parts...) })
}
