package cli

import "testing"

func TestANumberIsReadInBaseTen(t *testing.T) {
	for text, want := range map[string]Decimal{"010": 10, "1_000": 1000, "0x10": 0, "5k": 0} {
		var got Decimal
		if err := got.Set(text); got != want || (err != nil) != (want == 0) {
			t.Errorf("%s is %d, %v", text, got, err)
		}
	}
}
