package core

import (
	"time"

	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/system"
	"example.com/rostrum/ledger"
	"example.com/rostrum/runs"
)

// ApplyPlan stores what system.Prepare has made of a plan. Like an order, this and the two that
// follow wait for an append, because what changes nothing here might under a later owner.
func (c *Core) ApplyPlan(now time.Time, p *system.Prepared, actor string) error {
	c.ConfirmOwnership()
	return c.System.ApplyPlan(now, p, c.cfg.Blobs, actor)
}

// EnablePlan starts or stops a stored plan's triggers.
func (c *Core) EnablePlan(now time.Time, name string, enabled bool, actor string) error {
	c.ConfirmOwnership()
	return c.System.EnablePlan(now, name, enabled, actor)
}

// RemovePlan forgets a stored plan.
func (c *Core) RemovePlan(now time.Time, name, actor string) error {
	c.ConfirmOwnership()
	return c.System.RemovePlan(now, name, actor)
}

// Start calls start, which gives the engine a submission with that trigger, or with none. It refuses one that was
// made from a stored plan which has been removed since, or for a delivery, disabled. A delivery is recorded with its run.
func (c *Core) Start(now time.Time, trigger *ledger.Trigger, start func(time.Time) (*engine.Run, error)) (*engine.Run, error) {
	if trigger == nil {
		return start(now)
	}
	p, err := c.System.FindPlan(trigger.Plan)
	if err != nil {
		return nil, err
	}
	delivered := trigger.Kind == ledger.ByWebhook
	if delivered && (!p.Enabled || p.Revision.Webhook == nil) {
		return nil, engine.Refuse(engine.ErrUnknown, "plan %s takes no deliveries", trigger.Plan)
	}
	r, err := start(now)
	if err == nil && delivered {
		c.System.RecordDelivery(now, trigger.Plan, runs.OutcomeStarted, r.ID(), "")
	}
	return r, err
}
