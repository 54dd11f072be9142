package show

import (
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestASmallCostNeverShowsAsNothing(t *testing.T) {
	for usd, want := range map[float64]string{
		0: "$0.00", 1e-15: "$0.00", 50: "$50.00", 0.30000000000000004: "$0.30", 49.9996: "$49.9996", 0.0042: "$0.0042", 0.0000123: "$0.000012", 2e-8: "$0.00000002",
	} {
		expect.Equal(t, Dollars(usd), want)
	}
}
