package e2e

import (
	"strings"
	"syscall"
	"testing"

	"example.com/rostrum/internal/testing/e2e/rig"
)

func TestServeShowsItsLinkToAPersonAndToNoLog(t *testing.T) {
	t.Parallel()
	const link, hint = "/#code=", "`orchestrator web` prints a link"
	r := rig.New(t)
	server := r.Serve("--log-level", "debug").Await(hint)
	if logged := server.Signal(syscall.SIGTERM).Exits(0).Stdout() + server.Stderr(); strings.Contains(logged, link) {
		t.Errorf("the log holds a link:\n%s", logged)
	}

	serve := []string{"serve", "--listen", "127.0.0.1:0", "--bus-listen", "127.0.0.1:0"}
	onScreen(t, r, true, append(serve, "--log-level", "error")...).shows(link).Signal(syscall.SIGTERM).Exits(0)

	s := onScreen(t, r, true, append(serve, "--log-format", "json")...).shows("orchestrator web")
	if strings.Contains(strings.ReplaceAll(s.text(), "\n", ""), link) {
		t.Error("a JSON log on a terminal holds a link")
	}
}
