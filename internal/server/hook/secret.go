package hook

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"example.com/rostrum/internal/base/ownenv"
	"example.com/rostrum/internal/server/notify"
	"example.com/rostrum/plan"
)

// These are set for some other purpose, so their values are either easy to guess or open something else.
var (
	otherNames = []string{
		"_", "SHELL", "SHLVL", "PWD", "OLDPWD", "TERM", "HOSTNAME", "EDITOR", "DISPLAY", "CI", "NO_COLOR", "GH_TOKEN", "GITHUB_TOKEN",
		"HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN",
		"OPENAI_BASE_URL", "ANTHROPIC_BASE_URL",
	}
	otherPrefixes = []string{"ROSTRUM_", "NATS_", "OTEL_", "KUBERNETES_", "XDG_", "SSH_", "LD_"}
)

func hasOtherUse(name string) bool {
	if strings.HasPrefix(name, ownenv.HookPrefix) {
		return false
	}
	return ownenv.IsBasic(name) || ownenv.IsCredential(name, "") || slices.Contains(otherNames, strings.ToUpper(name)) ||
		slices.ContainsFunc(otherPrefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// CheckSecret says why a variable of this process can't be the secret of a webhook.
func CheckSecret(verify, variable string) error {
	_, err := NewVerifier(verify, variable)
	return err
}

// NewVerifier reads a webhook's secret from a variable. No error holds any of its value.
func NewVerifier(verify, variable string) (*Verifier, error) {
	if hasOtherUse(variable) {
		return nil, fmt.Errorf("secret_env: %s has another use, so it can't be a webhook's secret: give the server a variable for this alone, such as %sGITHUB",
			variable, ownenv.HookPrefix)
	}
	// A value from a file or from `echo` ends in a newline that the sender's doesn't have.
	v := &Verifier{scheme: plan.Verify(verify), secret: strings.TrimSpace(os.Getenv(variable))}
	if v.secret == "" {
		return nil, fmt.Errorf("secret_env: %s is empty in the server's environment: set it for `orchestrator serve`, and restart that", variable)
	}
	v.key = []byte(v.secret)
	if v.scheme != plan.VerifyStandard {
		return v, nil
	}
	// Some senders show a secret with the version of its signatures in front.
	switch key, err := notify.Key(strings.TrimPrefix(v.secret, "v1,")); {
	case err == nil:
		v.key = key
	case !errors.Is(err, notify.ErrPlainSecret):
		return nil, fmt.Errorf("secret_env: %s %w: copy it whole from the sender", variable, err)
	}
	return v, nil
}
