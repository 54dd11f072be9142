package process

import (
	"strings"
	"testing"

	"example.com/rostrum/bus"
	"example.com/rostrum/internal/testing/expect"
)

func TestAScriptRunsWithTheInterpreterThatItNames(t *testing.T) {
	script(t, "#!/usr/bin/env cat\nnot shell").succeeds(t, `"#!/usr/bin/env cat\nnot shell"`)
	script(t, "\uFEFF\n #! /usr/bin/env tail -n 1\r\nlast").succeeds(t, `"last"`)
	script(t, "#!/bin/sh\n#"+strings.Repeat("x", 200<<10)+"\ngrep -c attempt").succeeds(t, `"1"`)
	script(t, "#!/bin/sh\nfalse\necho on").fails(t, false, "exit status 1")
	script(t, "#!/bin/sh +e\nfalse\necho on").succeeds(t, `"on"`)
	script(t, "#!/usr/bin/env -S A=\"x y\" sh -o 'nounset'\necho $A; false; echo on").fails(t, false, "exit status 1")
	script(t, "#!\necho plain").succeeds(t, `"plain"`)
	for _, line := range []string{"#!/no/such/python", "#!/usr/bin/env no-such-python"} {
		// Not a rejection, which would send the work back.
		try(t.Context(), Shell(nil), bus.Task{Script: line + "\n", Review: &bus.Review{}}).fails(t, false, "#! line", "not found")
	}
}

func TestAScriptsFirstLineSeesOnlyWhatTheScriptDoes(t *testing.T) {
	for _, name := range []string{"ROSTRUM_HOOK_LINE", "ROSTRUM_TOKEN", "WITHHELD", "PLAIN", "REPLACED"} {
		t.Setenv(name, "inherited")
	}
	try(t.Context(), Shell([]string{"WITHHELD"}), bus.Task{
		Script: `#!/usr/bin/env -S A="${ROSTRUM_HOOK_LINE},${ROSTRUM_TOKEN},${WITHHELD},${PLAIN},${REPLACED}" sh` + "\necho $A",
		Env:    map[string]string{"REPLACED": "given"},
	}).succeeds(t, `",,,inherited,given"`)
}

func TestOnlyShellsAreToldToStopAtAFailure(t *testing.T) {
	for line, want := range map[string]string{
		"/bin/bash":                           "/bin/bash -e",
		"/bin/sh -":                           "/bin/sh -e -",
		"/bin/bash --posix -u -o pipefail":    "/bin/bash --posix -e -u -o pipefail",
		"/usr/bin/env -S -u X A=b zsh-5.9 -x": "/usr/bin/env -S -u X A=b zsh-5.9 -e -x",
		"/bin/busybox ash":                    "/bin/busybox ash -e",
		"/usr/bin/env fish":                   "/usr/bin/env fish",
		"/usr/bin/perl -w":                    "/usr/bin/perl -w",
		"/usr/bin/env -S uv run --script":     "/usr/bin/env -S uv run --script",
	} {
		expect.Equal(t, strings.Join(stopAtFailure(strings.Fields(line)), " "), want)
	}
}

func TestEachStrayByteInTextIsReplaced(t *testing.T) {
	o := script(t, `printf 'caf\351\351 é\n'`)
	o.succeeds(t, "\"caf\uFFFD\uFFFD é\"")
	expect.Has(t, o.log.String(), "not UTF-8")
}
