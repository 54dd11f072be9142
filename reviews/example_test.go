package reviews_test

import (
	"fmt"

	"example.com/rostrum/reviews"
)

func ExampleParseVerdict() {
	verdict, err := reviews.ParseVerdict([]byte(`{"approved": false, "findings": [{"text": "unused import"}]}`))
	fmt.Println(verdict.Approved, verdict.Findings[0].Text, err)
	// Output: false unused import <nil>
}
