package event

import (
	"encoding/json"

	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// SystemTakeover names a new owner, and the public key that it seals with.
func SystemTakeover(name, publicKey string) Event {
	return by("", ledger.SystemTakeover, ledger.Data{Name: name, PublicKey: publicKey})
}

// SystemRestored counts the runs that came from a backup.
func SystemRestored(actor, note string, runs int) Event {
	return by(actor, ledger.SystemRestored, ledger.Data{Count: runs, Note: note})
}

// SystemPruneStarted lists runs before any of them is touched.
func SystemPruneStarted(actor string, runs []ledger.Pruned) Event {
	return by(actor, ledger.SystemPruneStarted, ledger.Data{Runs: runs})
}

// SystemPruned says that all the runs listed so far are gone.
func SystemPruned(actor string, runs int) Event {
	return by(actor, ledger.SystemPruned, ledger.Data{Count: runs})
}

// TokenCreated keeps only the digest of the token's secret.
func TokenCreated(actor string, t runs.Token, digest string) Event {
	return by(actor, ledger.TokenCreated, ledger.Data{Name: t.Name, Scopes: t.Scopes, Roles: t.Roles, Digest: digest})
}

// TokenRevoked ends a token.
func TokenRevoked(actor, name string) Event {
	return by(actor, ledger.TokenRevoked, ledger.Data{Name: name})
}

// NotificationQueued says that a webhook is owed.
func NotificationQueued(id, kind string, notification json.RawMessage) Event {
	return by("", ledger.NotificationQueued, ledger.Data{Name: id, Kind: kind, Notification: notification})
}

// NotificationSettled says that it no longer is.
func NotificationSettled(id, outcome string) Event {
	return by("", ledger.NotificationSettled, ledger.Data{Name: id, Outcome: outcome})
}
