package executor_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/executor"
)

func TestAHandlersSecretsAreMasked(t *testing.T) {
	t.Setenv("DATABASE_URL", "postgres://app:made-up-Zq81@db/app")
	t.Setenv("PIN", "4711")
	fleet := serve(t, func(_ context.Context, t *executor.Task[bool]) (int, error) {
		if t.Input {
			return 4711, nil
		}
		for _, piece := range []string{"app:made-", "up-Zq81 and 47"} {
			_, _ = t.Log().Write([]byte(piece))
		}
		return 0, errors.New("made-up-Zq81 was refused")
	}, executor.Secrets("PIN"))
	run := fleet.Run("steps: [{id: a, role: w}, {id: b, role: w, input: true}]", nil)
	if a, b := run.Steps[0].Error, run.Steps[1].Error; a != "[secret] was refused" || !strings.Contains(b, "variable PIN") || !strings.Contains(b, "rename") {
		t.Errorf("the errors are %q and %q", a, b)
	}
	if logs, err := fleet.Client.Logs(t.Context(), run.ID, "a"); err != nil || len(logs) != 1 || logs[0].Text != "app:[secret] and 47" {
		t.Errorf("the logs are %+v, %v", logs, err)
	}
}

func TestASubtaskThatHoldsASecretFailsItsStep(t *testing.T) {
	t.Setenv("A_TOKEN", "made-up-Zq81")
	fleet := serve(t, func(_ context.Context, t *executor.Task[string]) (int, error) {
		sub, ok := map[string]bus.Subtask{
			"prompt": {Role: "w", Prompt: "Use made-up-Zq81."},
			"input":  {Role: "w", Input: []byte(`"made-up-Zq81"`)},
		}[t.Input]
		if !ok || len(t.Delegations) > 0 {
			return 0, nil
		}
		return 0, executor.Delegate(sub, bus.Subtask{Role: "w", Prompt: "Rest."})
	})
	for _, where := range []string{"prompt", "input"} {
		step := fleet.Run("steps: [{id: a, role: w, retries: 1, input: "+where+"}]", nil).Steps[0]
		if !strings.Contains(step.Error, "a subtask holds the secret in the executor's variable A_TOKEN") || step.Attempts != 1 {
			t.Errorf("in its %s: got %+v", where, step)
		}
	}
}
