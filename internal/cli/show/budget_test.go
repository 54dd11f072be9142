package show

import (
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/ledger"
)

func TestASmallCostNeverShowsAsNothing(t *testing.T) {
	for usd, want := range map[float64]string{
		0: "$0.00", 1e-15: "$0.00", 50: "$50.00", 0.30000000000000004: "$0.30", 49.9996: "$49.9996", 0.0042: "$0.0042", 0.0000123: "$0.000012", 2e-8: "$0.00000002",
	} {
		expect.Equal(t, Dollars(usd), want)
	}
}

// A salvage counts again what a snapshot had summed over many runs.
func TestSpendingNamesItsRunIfItHasOne(t *testing.T) {
	spending := &ledger.Spending{Spent: []ledger.Spent{{Amount: ledger.Amount{Tokens: 5}}}}
	for run, want := range map[string]string{"r1": "5 tokens of run r1", "": "5 tokens"} {
		expect.Equal(t, Detail(&ledger.Event{Type: ledger.SpendingCounted, Data: ledger.Data{Name: run, Spending: spending}}), want)
	}
}
