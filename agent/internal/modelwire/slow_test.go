//go:build slow

package modelwire_test

import "testing"

func TestEveryOtherMixtureOfQuirks(t *testing.T) { testQuirks(t, 3, 4, 5, 6) }
