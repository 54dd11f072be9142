package node

import (
	"fmt"

	"example.com/rostrum/internal/home"
	"example.com/rostrum/internal/server/notify"
)

// NotifyAt has the node send webhooks to address, or says why it can't.
func (c *Config) NotifyAt(address string, allowCleartext bool) (err error) {
	c.Notify, err = notify.NewEndpoint(address, allowCleartext)
	return err
}

// signWebhooks gives the endpoint the folder's secret, if it has no other.
func signWebhooks(hold *home.Hold, cfg Config) error {
	if cfg.Notify == nil || cfg.Notify.HasSecret() {
		return nil
	}
	secret, file, err := hold.NotifySecret(notify.NewSecret)
	if err != nil {
		return err
	}
	if err := cfg.Notify.SetSecret(secret); err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	cfg.Log.Info("webhooks are signed with the data folder's secret", "file", file)
	return nil
}
