package plan_test

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"example.com/rostrum/internal/base/jsonv"
	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

// FuzzTemplate checks that text arrives unchanged, both escaped in a prompt and
// as a value, where it is never evaluated.
func FuzzTemplate(f *testing.F) {
	for _, seed := range []string{"${{ 1 }}", "$${{ '}}' }} $", "\"\\\u2028<😀>\n", "${${{{"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if !utf8.ValidString(text) {
			return
		}
		prompt := jsonv.Must("<" + strings.ReplaceAll(text, "${{", "$${{") + "|${{ inputs.a }}|${{ inputs.a + '' }}>")
		p := reload(t, parse(t, `{"inputs": {"a": {"type": "string"}}, "steps": [{"id": "a", "prompt": `+string(prompt)+`}]}`))
		inputs := expect.Must(p.Bind(map[string]json.RawMessage{"a": jsonv.Must(text)}))
		got, err := p.Steps[0].Prompt.Text(scopeOf(inputs))
		if want := "<" + text + "|" + text + "|" + text + ">"; got != want || err != nil {
			t.Fatalf("got %q, %v; want %q", got, err, want)
		}
	})
}

// FuzzLoad checks that whatever Load accepts is stored in a form that is then stable.
func FuzzLoad(f *testing.F) {
	for _, src := range documentedPlans() {
		f.Add([]byte(parse(f, src).Stored()))
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		p, err := plan.Load(stored)
		if err != nil {
			return
		}
		again, err := plan.Load(p.Stored())
		if err != nil || string(again.Stored()) != string(p.Stored()) {
			t.Fatalf("%s doesn't load as itself: %v", p.Stored(), err)
		}
	})
}

// FuzzDuration checks that a duration is never negative, and reads back as itself.
func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"1d 12h", "1.5 s", "106751d23h47m16s", "0", "1h0m5ns"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d, again plan.Duration
		if d.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(d.String())); err != nil || again != d || d < 0 {
			t.Fatalf("%v reads back as %v, %v", d, again, err)
		}
	})
}

func FuzzParse(f *testing.F) {
	for _, tc := range faultCases {
		f.Add(tc.src)
	}
	for _, tc := range expressionCases {
		f.Add(planWith(tc.template))
	}
	for _, src := range documentedPlans() {
		f.Add(src)
	}
	f.Fuzz(func(t *testing.T, src string) {
		p, err := plan.Parse("plan.yaml", []byte(src))
		if err != nil {
			checkFaults(t, err)
			return
		}
		loaded := reload(t, p)
		for i, s := range p.Steps {
			got, gotErr := loaded.Steps[i].Input.JSON(testScope())
			want, wantErr := s.Input.JSON(testScope())
			if string(got) != string(want) || (gotErr == nil) != (wantErr == nil) || got != nil && !json.Valid(got) {
				t.Fatalf("loaded gives %s, %v; parsed gives %s, %v", got, gotErr, want, wantErr)
			}
			if gotErr != nil && strings.Contains(gotErr.Error(), "internal error") {
				t.Fatal(gotErr)
			}
		}
	})
}
