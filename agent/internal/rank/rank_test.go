package rank

import (
	"slices"
	"testing"

	"example.com/rostrum/internal/testing/expect"
)

func TestBest(t *testing.T) {
	texts := []string{
		"The server is restarted nightly, and the server logs that.",
		"Staging server: deploys listen on 7443.",
		"server",
		"Call parseConfig before anything.",
		"测试服务器的端口",
		"",
	}
	for query, want := range map[string][]int{
		"staging server":     {1, 2, 0}, // a rare word outweighs a repeated one, and a short text a long one
		"DEPLOYING":          {1},
		"what is the port?":  nil,
		"the":                {0},
		"7443":               {1},
		"config":             {3},
		"parseconfig":        {3},
		"parse_config first": {3},
		"端口":                 {4},
		"?!":                 nil,
	} {
		if got := Best(query, texts); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", query, got, want)
		}
	}
	expect.Equal(t, Best("a tie", []string{"tie", "tie", "tie"}), []int{0, 1, 2})
}
