package cli

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/runs"
)

func TestExitStatusOfAnError(t *testing.T) {
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	for _, tc := range []struct {
		err                 error
		want, wantInterrupt int
	}{
		{Exit{Status: ExitPaused}, 4, 4},
		{Refuse("no"), 2, 2},
		{home.ErrOwned, 2, 2},
		{&runs.Problem{Status: 409}, 2, 2},
		{&runs.Problem{Status: 503}, 3, 130},
		{errors.New("disk full"), 3, 130},
	} {
		err := fmt.Errorf("wrapped: %w", tc.err)
		if got, gotInterrupt := statusOf(t.Context(), err), statusOf(interrupted, err); got != tc.want || gotInterrupt != tc.wantInterrupt {
			t.Errorf("%#v: %d, and %d if interrupted; want %d and %d", tc.err, got, gotInterrupt, tc.want, tc.wantInterrupt)
		}
	}
}
