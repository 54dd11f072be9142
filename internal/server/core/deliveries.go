package core

import (
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// Delivery is one to a stored plan's webhook, whose signature is right. A driver takes it in these steps:
//
//  1. Look for a run under each of its Keys in turn, as SummaryByKey says. One that is found is the answer.
//  2. Call Submission, while other inputs go on.
//  3. Pass a Declined to Decline, or else the submission to Start.
//
// No other delivery that shares a key may come between the first step and the last.
type Delivery struct {
	Revision *system.Revision
	// ID is the one that its sender gave, if any.
	ID string
	// Body is the digest of the signed bytes, if those don't include the ID.
	Body string
	// Read may be costly, so a repeat is not read.
	Read func() (event plan.Event, ping bool, unreadable error)
}

// Keys are the digests by which a repeat is known. The body's comes first, because it is signed. A
// repeat records nothing, so whoever sends a signed body again under other ids uses none of those up.
func (d *Delivery) Keys() (keys []string) {
	t := ledger.Trigger{Plan: d.Revision.Name, Delivery: d.ID}
	if d.Body != "" {
		keys = append(keys, t.BodyKey(d.Body))
	}
	if d.ID != "" {
		keys = append(keys, t.DeliveryKey())
	}
	return keys
}

// Declined says why a delivery starts no run.
type Declined struct {
	Outcome runs.Outcome
	// Reason is for the ledger, and has nothing that the sender wrote.
	Reason string
	// Cause goes with a refusal. It may quote the delivery, so it is for the sender alone.
	Cause error
}

// Submission returns the delivery's, bound but for its ID, unless it is declined. It needs no lock.
func (d *Delivery) Submission(blobs engine.Blobs) (s engine.Submission, declined *Declined, err error) {
	event, ping, unreadable := d.Read()
	if unreadable != nil {
		return s, refused("the body could not be read", unreadable), nil
	}
	if ping {
		return s, &Declined{Outcome: runs.OutcomeSkipped, Reason: "it was a ping"}, nil
	}
	loaded, err := d.Revision.Load(blobs)
	if err == nil {
		s, err = d.Revision.Submission(blobs, ledger.ByWebhook)
	}
	if err != nil {
		return s, nil, err
	}
	given, wanted, cause := loaded.On.Webhook.Given(nil, event)
	if cause != nil {
		return s, refused("`if` or `inputs` could not be evaluated", cause), nil
	}
	if !wanted {
		return s, &Declined{Outcome: runs.OutcomeSkipped, Reason: "`if` was false"}, nil
	}
	s.Inputs, s.Trigger.Delivery = runs.InputsOf(given), d.ID
	if keys := d.Keys(); len(keys) > 0 {
		s.KeyDigest = keys[0]
	}
	if cause := s.Bind(nil); cause != nil {
		return s, refused("the inputs did not fit the plan", cause), nil
	}
	return s, nil, nil
}

func refused(reason string, cause error) *Declined {
	return &Declined{Outcome: runs.OutcomeRefused, Reason: reason + "; the answer to the sender says more", Cause: cause}
}

// Decline records that a delivery started nothing. It leaves the keys free, so that the delivery can be sent again to a mended plan.
func (c *Core) Decline(now time.Time, d *Delivery, declined *Declined) {
	c.System.RecordDelivery(now, d.Revision.Name, declined.Outcome, "", declined.Reason)
}
