//go:build browser

package web_test

import "testing"

func TestOnlyTheStartOfALongListIsShown(t *testing.T) {
	r, _, b := signedIn(t)
	id := r.Submit(`steps: [{id: each, for_each: [1, 2, 3], run: head -c 3000000 /dev/zero | tr '\0' x}]`)
	r.Do(0, "watch", id)
	b.visit("/runs/" + id + "?step=each&tab=output")
	b.until(`document.querySelector(".verbatim")?.textContent.startsWith('["xxx')`)
	b.until(`[...document.querySelectorAll(".command")].some((c) => c.textContent.includes(%s))`, "orchestrator output "+id+" each")
}
