package api

import (
	"context"
	"fmt"
	"net/http"
	"testing"
)

func TestWorkThatATermsEndCutShortMayBeAskedForAgain(t *testing.T) {
	if p := problemOf(fmt.Errorf("prune: %w", context.Canceled)); p.Status != http.StatusServiceUnavailable {
		t.Errorf("got status %d, want 503", p.Status)
	}
}
