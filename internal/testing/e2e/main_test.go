package e2e

import (
	"maps"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
	"example.com/rostrum/internal/testing/modeltest"
)

func TestMain(m *testing.M) { rig.Main(m) }

// parallelRig lets the test run beside others, and returns a rig for it.
func parallelRig(t *testing.T) *rig.Rig {
	t.Parallel()
	return rig.New(t)
}

// useModel starts a model, which becomes the default of the processes that r starts from now on.
func useModel(t *testing.T, r *rig.Rig, script func(modeltest.Request) modeltest.Reply) *modeltest.Server {
	model := modeltest.Start(t, script)
	maps.Copy(r.Env, model.Env())
	return model
}
