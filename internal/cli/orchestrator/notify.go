package orchestrator

import (
	"os"

	"example.com/rostrum/internal/cli"
)

// readNotify checks --notify, and gives it the secret from the environment if there is one.
func (f *serveFlags) readNotify(allowCleartext bool) error {
	if f.notify == "" {
		return nil
	}
	if err := f.NotifyAt(f.notify, allowCleartext); err != nil {
		return cli.Refuse("--notify: %w", err)
	}
	secret := os.Getenv("ROSTRUM_NOTIFY_SECRET")
	switch {
	case secret == "" && f.storage.URL() != "":
		return cli.Refuse("--notify with --nats needs ROSTRUM_NOTIFY_SECRET, so that every replica signs alike: " +
			"make one with `echo whsec_$(openssl rand -base64 32)`")
	case secret == "":
		return nil
	}
	if err := f.Notify.SetSecret(secret); err != nil {
		return cli.Refuse("ROSTRUM_NOTIFY_SECRET: %w", err)
	}
	return nil
}
