//go:build browser

package web_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// spellings are numbers that JavaScript would write otherwise, and one that it wouldn't.
const spellings = "[10.0,3.10,-0,-0.0,1e400,1e-400,1E3,1e21,0.0000001,12345678901234567890,0.12345678901234567890123,7]"

// holds waits for an element that has some JSON, however that is indented.
func (b *tab) holds(selector, compact string) {
	b.t.Helper()
	b.until(`[...document.querySelectorAll(%s)].some((e) => e.textContent.replace(/\s/g, "").includes(%s))`, selector, compact)
}

// downloads presses a button, and waits for the file that it saves.
func (b *tab) downloads(selector, compact string) {
	b.t.Helper()
	b.until(`window.saved = "", URL.createObjectURL = (blob) => (blob.text().then((text) => saved = text), "blob:none"),
		HTMLAnchorElement.prototype.click = () => {}`)
	b.click(selector, "Download")
	b.until(`saved.replace(/\s/g, "") == %s`, compact)
}

func TestNumbersKeepTheirSpellingFromTheFormToTheDownload(t *testing.T) {
	r, _, b := signedIn(t)
	b.visit("/new")
	b.paste("[name=plan]", `{
  "inputs": {"list": {"type": "array"}, "one": {"type": "number"}, "usual": {"type": "number", "default": 2.50}},
  "steps": [
    {"id": "all", "role": "echo", "input": "${{ inputs.list }}", "reviews": [{"id": "ok", "ask": "Well?"}]},
    {"id": "one", "role": "echo", "input": "${{ inputs.one }}"},
    {"id": "fixed", "role": "echo", "input": {"version": 3.10}}
  ],
  "output": "${{ steps.all.output }}"}`)
	b.until(`document.querySelector('[name="input.usual"]')?.placeholder == "2.50"`)
	b.paste(`[name="input.list"]`, spellings)
	b.paste(`[name="input.one"]`, "10.0")
	b.click("button", "Submit")
	b.runIs("running")
	inputs := `{"list":` + spellings + `,"one":10.0,"usual":2.50}`
	if got := string(r.Events("@latest", ledger.RunSubmitted)[0].Data.Inputs.JSON); got != inputs {
		t.Fatalf("the run's inputs are %s, want %s", got, inputs)
	}

	place := evaluate[string](b, "location.hash")
	b.visit(place + "?step=all&tab=output")
	b.holds(".question .verbatim", spellings)
	b.holds(".tab .verbatim", spellings)
	b.downloads(".panel button", spellings)
	b.click("button", "Approve")
	b.runIs("succeeded")
	b.visit(place + "?view=output")
	b.holds(".stage .verbatim", spellings)
	b.downloads(".stage button", spellings)
	b.visit(place + "?step=one")
	b.holds(".tab .verbatim", "10.0")
	b.downloads(".panel button", "10.0")
	b.visit(place + "?view=ledger&step=fixed&tab=definition")
	b.holds(".tab .verbatim", `"version":3.10`)
	b.holds(".event .verbatim", inputs)
}

func TestANumberAloneKeepsItsSpelling(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`steps: [{id: a, role: echo, for_each: ` + spellings + `, input: "${{ item }}"}]`)
	r.AwaitStep(run, "a", runs.Succeeded)
	for i, number := range strings.Split(strings.Trim(spellings, "[]"), ",") {
		b.visit(fmt.Sprintf("/runs/%s?tab=output&step=a[%d]", run, i))
		b.until(`document.querySelector(".tab .verbatim")?.textContent === %s`, number)
	}
}

func TestAnswersKeepTheirSpelling(t *testing.T) {
	r, _, b := signedIn(t)
	run := r.Submit(`{"steps": [
  {"id": "pick", "ask": "Which?", "output": {"enum": [3.9, 3.10]}},
  {"id": "type", "ask": "How much?", "output": {"type": "number", "minimum": 1.0}}]}`)
	b.visit("/inbox")
	b.click(".choice", "3.10")
	b.cardsAre(1)
	b.holds(".question code", `"minimum":1.0`)
	b.paste("[aria-label=Answer]", "10.0")
	b.click("button", "Answer")
	b.sees("main", "Nothing needs you")
	for step, want := range map[string]string{"pick": "3.10", "type": "10.0"} {
		if got := strings.TrimSpace(r.Do(0, "output", run, step).Stdout()); got != want {
			t.Errorf("the answer of %s is %s, want %s", step, got, want)
		}
		b.visit("/runs/" + run + "?tab=attempts&step=" + step)
		b.sees(".story p", "by admin · "+want)
	}
}
