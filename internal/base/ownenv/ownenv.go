// Package ownenv says which of this process's variables are its own, and are kept from the programs that it starts.
package ownenv

import (
	"slices"
	"strings"
	"sync"
)

// HookPrefix begins the names that are known to be webhooks' secrets before any plan names them.
const HookPrefix = "ROSTRUM_HOOK_"

// modelKeys are named one by one, since a plan's own secrets reach its scripts
// through the environment, and many of those end in _API_KEY too.
var modelKeys = []string{
	"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AZURE_OPENAI_API_KEY", "CEREBRAS_API_KEY",
	"CODEX_API_KEY", "COHERE_API_KEY", "CO_API_KEY", "DASHSCOPE_API_KEY", "DEEPSEEK_API_KEY",
	"FIREWORKS_API_KEY", "GEMINI_API_KEY", "GOOGLE_API_KEY", "GROQ_API_KEY", "MISTRAL_API_KEY",
	"MOONSHOT_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_API_KEY", "OPENAI_CUSTOM_HEADERS",
	"OPENROUTER_API_KEY", "PERPLEXITY_API_KEY", "TOGETHER_API_KEY", "XAI_API_KEY",
}

// IsCredential reports whether a variable lets its holder into the server, the bus, a collector or a model.
func IsCredential(name, value string) bool {
	switch name {
	case "ROSTRUM_TOKEN", "ROSTRUM_EXECUTOR_PASSWORD", "ROSTRUM_NOTIFY_SECRET", "OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS":
		return true
	case "NATS_CA":
		return false
	case "NATS_URL", "ROSTRUM_NATS", "ROSTRUM_SERVER":
		return strings.Contains(value, "@")
	}
	return strings.HasPrefix(name, "NATS_") || strings.HasPrefix(name, "ROSTRUM_NATS_") || slices.Contains(modelKeys, name)
}

// Proxy settings are not among basicVariables, since they may hold passwords.
var basicVariables = []string{"PATH", "HOME", "USER", "LOGNAME", "LANG", "LANGUAGE", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR"}

// IsBasic reports whether programs need a variable to behave normally.
func IsBasic(name string) bool {
	return slices.Contains(basicVariables, name) || strings.HasPrefix(name, "LC_")
}

// hookSecrets has names as its keys. Like the environment, it belongs to the whole process.
var hookSecrets sync.Map

// AddHookSecret notes, for as long as the process lives, that a variable is a webhook's secret.
func AddHookSecret(name string) { hookSecrets.Store(name, nil) }

// WithoutHookSecrets returns a copy of NAME=VALUE pairs that has no webhook's secret. A plan
// may name one at any time, so call it for each program that is started.
func WithoutHookSecrets(environ []string) []string {
	return slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		_, named := hookSecrets.Load(name)
		return named || strings.HasPrefix(name, HookPrefix)
	})
}
