//go:build slow

package e2e

import "testing"

// Storing so much takes longer than the step may be idle, in every attempt. The step
// has retries because on a busy machine even its script may be that slow.
func TestWorkspaceNearAndOverTheLimit(t *testing.T) {
	p := newProject(t)
	p.sh("head -c 66000000 /dev/urandom >../near; head -c 68000000 /dev/urandom >../over")
	p.Serve()
	p.Executor("only", "--role", "shell")
	id := p.Submit(inRepo + `steps:
  - {id: near, idle_timeout: 1s, retries: 3, run: ln $T/near .}
  - {id: over, retries: 1, run: mv $T/over .}`)
	p.Do(1, "watch", id).Says("over the limit of 64 MiB", "over (64.8 MiB)")
	p.elsewhere()
	p.Do(0, "checkout", id, "--dir", "out")
	p.want("ls ../out | xargs; wc -c <../out/near", "base near\n66000000")
}
