package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"example.com/rostrum/internal/testing/expect"
	"example.com/rostrum/plan"
)

func TestInFindsTheSameInALongListAsInAShortOne(t *testing.T) {
	values := []string{
		`1`, `1.0`, `1e0`, `-0`, `0`, `2.5`, `"1"`, `""`, `null`, `true`, `[1]`, `{"a":1}`, `9007199254740992`, `9007199254740993`,
		`18446744073709551615`, `100000000000000000000001`, `100000000000000000000002`,
	}
	p, err := plan.Parse("plan.yaml", []byte(`{inputs: {sought: {}, list: {}}, steps: [], output: "${{ inputs.sought in inputs.list }}"}`))
	expect.NoError(t, err)
	search := func(sought, list string) string {
		found, err := p.Output.JSON(plan.Scope{Inputs: plan.NewValue(fmt.Appendf(nil, `{"sought":%s,"list":[%s]}`, sought, list))})
		expect.NoError(t, err)
		return string(found)
	}
	for _, sought := range values {
		for _, held := range values {
			if long, short := search(sought, strings.Repeat(`7,`, 100)+held), search(sought, held); long != short {
				t.Errorf("%s in a list with %s: %s if that is long, and %s if short", sought, held, long, short)
			}
		}
	}
}
