package reviews_test

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"example.com/rostrum/reviews"
)

func TestParseVerdict(t *testing.T) {
	for raw, want := range map[string]reviews.Verdict{
		`{"approved":true}`:                  {Approved: true},
		`{ "approved" : true , "score": 9 }`: {Approved: true},
		`{"approved":false,"findings":null}`: {},
		`{"approved":false,"findings":[{"text":"t","fix":"f","severity":"warning"}]}`: {
			Findings: []reviews.Finding{{Text: "t", Fix: "f", Severity: reviews.Warning}},
		},
		// The verdict alone decides, whatever the severity of its findings.
		`{"approved":true,"findings":[{"severity":"blocker"}]}`: {Approved: true, Findings: []reviews.Finding{{Severity: reviews.Blocker}}},
	} {
		if got, err := reviews.ParseVerdict([]byte(raw)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", raw, got, err, want)
		}
	}
}

func TestUnreadableVerdictNeverApproves(t *testing.T) {
	for raw, want := range map[string]string{
		``:                                    "a JSON object",
		`true`:                                "a JSON object",
		`[{"approved":true}]`:                 "a JSON object",
		`{"approved":true} and more`:          "a JSON object",
		`null`:                                `needs "approved"`,
		`{}`:                                  `needs "approved"`,
		`{"Approved":true}`:                   `needs "approved"`,
		`{"approved":"true"}`:                 `needs "approved"`,
		`{"approved":1}`:                      `needs "approved"`,
		`{"approved":null}`:                   `needs "approved"`,
		`{"approved":true,"findings":"none"}`: "is a list",
		`{"approved":true,"findings":[{"severity":"nit"}]}`: `not "nit"`,
	} {
		if got, err := reviews.ParseVerdict([]byte(raw)); got.Approved || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %+v, %v; want an error with %q", raw, got, err, want)
		}
	}
}

// FuzzParseVerdict checks that nothing approves but "approved": true, and that
// a verdict reads back as itself.
func FuzzParseVerdict(f *testing.F) {
	f.Add(`{"approved": false, "findings": [{"text": "a", "fix": "b", "severity": "blocker"}]}`)
	f.Add(`{"approved": true, "findings": []}`)
	f.Add(`{"Approved": true, "approved": "true"}`)
	f.Fuzz(func(t *testing.T, raw string) {
		v, err := reviews.ParseVerdict([]byte(raw))
		var fields map[string]any
		_ = json.Unmarshal([]byte(raw), &fields) // what isn't an object has no fields
		if v.Approved && (err != nil || fields["approved"] != true) {
			t.Fatalf("approved, with the error %v", err)
		}
		if err != nil || len(v.Findings) == 0 {
			return
		}
		stored, _ := json.Marshal(v)
		if again, err := reviews.ParseVerdict(stored); err != nil || !reflect.DeepEqual(again, v) {
			t.Fatalf("%+v reads back as %+v, %v", v, again, err)
		}
	})
}
