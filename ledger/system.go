package ledger

// System is the id of the ledger of all that happens outside runs. It is
// chained like theirs, and never sealed.
const System = "@system"

// The types of the System ledger's events.
const (
	SystemTakeover     Type = "system.takeover"
	SystemRestored     Type = "system.restored"
	SystemPruneStarted Type = "system.prune_started"
	SystemPruned       Type = "system.pruned"
	TokenCreated       Type = "token.created"
	TokenRevoked       Type = "token.revoked"

	NotificationQueued  Type = "notification.queued"
	NotificationSettled Type = "notification.settled"
)

// Pruned names an archived run that is to be removed, with the digest of its submit key.
type Pruned struct {
	Run string `json:"run"`
	Key string `json:"key,omitempty"`
}
