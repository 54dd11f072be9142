//go:build slow

package process

import (
	"fmt"
	"testing"

	"example.com/rostrum/internal/base/jsonv"
)

func TestTheOutputLimitIsExact(t *testing.T) {
	xs := fmt.Sprintf(`head -c %d /dev/zero | tr '\0' x; `, jsonv.MaxBytes)
	script(t, xs+`printf x`).fails(t, true, "64 MiB")
	if o := script(t, xs+`echo`); o.err != nil || len(o.output) != jsonv.MaxBytes+2 {
		t.Errorf("at the limit: %d bytes, %v", len(o.output), o.err)
	}
}
