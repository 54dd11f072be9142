package compat

import (
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}
