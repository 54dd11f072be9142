package api

import (
	"crypto/sha256"
	"strings"
	"testing"
	"time"
)

func TestCodesAndSessionsExpire(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	f := NewFront(t.Context(), nil, nil, "own", "shared")
	if !f.codes.redeem(now.Add(codeLife-time.Second), f.codes.issue(now)) || f.codes.redeem(now.Add(codeLife), f.codes.issue(now)) {
		t.Errorf("a code doesn't last exactly %s", codeLife)
	}
	session := signSession(sha256.Sum256([]byte("shared")), now.Unix()+1)
	if !f.validSession(now, session) || f.validSession(now.Add(time.Second), session) {
		t.Error("a session doesn't last until its expiry")
	}
	if f.validSession(now, strings.Replace(session, ".18", ".19", 1)) {
		t.Error("a session's expiry can be edited")
	}
	if NewFront(t.Context(), nil, nil, "own", "changed").validSession(now, session) {
		t.Error("a session outlives its admin token")
	}
}
