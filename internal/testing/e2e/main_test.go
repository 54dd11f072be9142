package e2e

import (
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
