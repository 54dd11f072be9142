package reviews_test

import (
	"slices"
	"testing"

	"example.com/rostrum/ledger"
	"example.com/rostrum/reviews"
)

func TestRound(t *testing.T) {
	apart, chain, join := [][]int{nil, nil}, [][]int{{1}, nil}, [][]int{nil, nil, {0, 1}}
	for _, tc := range []struct {
		name     string
		rules    reviews.Rules
		verdicts map[int]bool // a review that has none stays under way
		started  []int
		want     reviews.Outcome
	}{
		{"no reviews", reviews.Rules{}, nil, nil, reviews.Accepted},
		{"all approve", reviews.Rules{Needs: apart}, map[int]bool{0: true, 1: true}, []int{0, 1}, reviews.Accepted},
		{"a rejection waits for the rest", reviews.Rules{Needs: apart, MaxReworks: 1}, map[int]bool{0: false}, []int{0, 1}, reviews.Open},
		{"one rejects", reviews.Rules{Needs: apart, MaxReworks: 1}, map[int]bool{0: false, 1: true}, []int{0, 1}, reviews.Rework},
		{"no rework is left", reviews.Rules{Needs: apart}, map[int]bool{0: true, 1: false}, []int{0, 1}, reviews.Rejected},
		{"so a person decides", reviews.Rules{Needs: apart, Escalate: true}, map[int]bool{0: true, 1: false}, []int{0, 1}, reviews.Escalated},
		{"a need goes first", reviews.Rules{Needs: chain}, map[int]bool{0: true, 1: true}, []int{1, 0}, reviews.Accepted},
		{"a need rejects", reviews.Rules{Needs: chain, MaxReworks: 1}, map[int]bool{1: false}, []int{1}, reviews.Rework},
		{"one need of two is not enough", reviews.Rules{Needs: join, MaxReworks: 1}, map[int]bool{0: true}, []int{0, 1}, reviews.Open},
	} {
		t.Run(tc.name, func(t *testing.T) {
			rounds := reviews.NewRounds(tc.rules)
			started := rounds.Propose(nil)
			for i := 0; i < len(started); i++ {
				if approves, ok := tc.verdicts[started[i]]; ok {
					started = append(started, rounds.Record(started[i], approves, nil)...)
				}
			}
			if got := rounds.Outcome(); got != tc.want || !slices.Equal(started, tc.started) {
				t.Errorf("got outcome %d after starting %v, want %d after %v", got, started, tc.want, tc.started)
			}
		})
	}
}

func TestOnlyRejectionsAreSentBack(t *testing.T) {
	first, nit, flaw := ledger.NewValue([]byte("1")), ledger.NewValue([]byte(`"nit"`)), ledger.NewValue([]byte(`"flaw"`))
	rounds := reviews.NewRounds(reviews.Rules{Needs: [][]int{nil, nil}, MaxReworks: 1})
	rounds.Propose(first)
	rounds.Record(0, true, nit)
	rounds.Record(1, false, flaw)
	rounds.SendBack()
	rounds.Propose(ledger.NewValue([]byte("2")))
	if p := rounds.Previous; rounds.Number() != 2 || p.Output != first || !slices.Equal(p.Findings, []*ledger.Value{nil, flaw}) {
		t.Errorf("round %d follows %+v", rounds.Number(), p)
	}
}
