package ledger

import (
	"crypto/sha512"
	"encoding/hex"
	"time"
)

// Trigger is what started a run of a stored plan.
type Trigger struct {
	Plan     string      `json:"plan"`
	Revision int         `json:"revision"`
	Kind     TriggerKind `json:"kind"`
	// Time is a schedule's instant.
	Time time.Time `json:"time,omitzero"`
	// Delivery is the id that a webhook's sender gave, if any.
	Delivery string `json:"delivery,omitempty"`
}

// DeliveryKey stands for the delivery's id as the digest of a submit key does. It is empty if t is nil or has no id.
func (t *Trigger) DeliveryKey() string {
	if t == nil || t.Delivery == "" {
		return ""
	}
	return deliveryKey(t.Plan, "id", t.Delivery)
}

// BodyKey is DeliveryKey for the Digest of a delivery's body.
func (t *Trigger) BodyKey(digest string) string { return deliveryKey(t.Plan, "body", digest) }

// deliveryKey uses another hash function than Digest, so that no key which a submitter chooses can be a delivery's.
func deliveryKey(plan, kind, value string) string {
	sum := sha512.Sum512_256([]byte(plan + "\x00" + kind + "\x00" + value))
	return hex.EncodeToString(sum[:])
}

// Keys lists the digests by which a run is found: that of its submit key, and of its delivery's id.
func (p Pruned) Keys() (keys []string) {
	if p.Key != "" {
		keys = append(keys, p.Key)
	}
	if p.Delivery != "" && p.Delivery != p.Key {
		keys = append(keys, p.Delivery)
	}
	return keys
}

// TriggerKind says which sort of trigger.
type TriggerKind string

// The kinds of trigger.
const (
	ByHand     TriggerKind = "manual" // `plan start`
	BySchedule TriggerKind = "schedule"
	ByWebhook  TriggerKind = "webhook"
)
