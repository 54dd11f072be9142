package system_test

import (
	"bytes"
	"testing"
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

var newYear = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func TestSpendingIsKeptForTheLongestPeriodAndHoldsNoLabel(t *testing.T) {
	var s system.System
	spend := func(at time.Time, tokens int64, labels map[string]string) {
		spent := []ledger.Spent{{At: at, Amount: ledger.Amount{Tokens: tokens}}}
		s.Account(engine.Accounts{Spent: []engine.Spent{{Time: at, Spending: ledger.Spending{Labels: ledger.LabelDigests(labels), Spent: spent}}}}, false)
	}
	web := map[string]string{"team": "web"}
	spend(newYear, 1, map[string]string{"team": "web", "customer": "private"})
	spend(newYear, 10, map[string]string{"team": "data"})
	spend(newYear.AddDate(0, 1, 0).Add(-time.Minute), 100, web)

	var restored system.System
	expect.NoError(t, restored.Restore(s.Snapshot()))
	if some, all := restored.Spent(web, newYear), restored.Spent(nil, newYear); some.Tokens != 101 || all.Tokens != 111 {
		t.Errorf("at the end of the month, the team has spent %v and all %v", some, all)
	}
	if stored := bytes.Join(append(s.Flush().Lines, s.Snapshot()), nil); bytes.Contains(stored, []byte("private")) {
		t.Errorf("a label would outlast a prune: %s", stored)
	}
	spend(newYear.AddDate(0, 1, 5), 1000, web)
	if kept := s.Spent(nil, newYear); kept.Tokens != 1100 {
		t.Errorf("%v is kept, with what no period covers", kept)
	}
}

func TestABudgetIsAnnouncedOnceAPeriodUnlessItChanges(t *testing.T) {
	var s system.System
	set := func(tokens int64) {
		_, _, err := s.SetBudget(newYear, ledger.PeriodBudget{Name: "all", Per: ledger.Day, Tokens: tokens}, "ann")
		expect.NoError(t, err)
	}
	reach := func(day, want int) {
		t.Helper()
		s.Account(engine.Accounts{Reached: []engine.Reached{{Time: newYear, Resets: newYear.AddDate(0, 0, day), Budget: "all"}}}, true)
		if got := len(s.Notifications()); got != want {
			t.Errorf("there are %d notifications, want %d", got, want)
		}
	}
	set(1)
	reach(1, 1)
	set(1)
	reach(1, 1)
	set(2)
	reach(1, 2)
	reach(2, 3)
}
