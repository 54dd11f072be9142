package node

import (
	"context"
	"errors"

	"example.com/rostrum/internal/server/core"
	"example.com/rostrum/internal/server/engine"
	"example.com/rostrum/internal/server/service"
	"example.com/rostrum/plan"
	"example.com/rostrum/runs"
)

// The methods in this file are for a node on the embedded bus. The local run is the one that Config.Only names.

// Submit starts the local run. p is s's plan, parsed.
func (n *Node) Submit(ctx context.Context, s runs.Submission, p *plan.Plan) error {
	_, _, err := n.service.Submit(ctx, n.local(s, p), false)
	return err
}

// Retry starts the local run as a retry of old. p is nil if s has no plan.
func (n *Node) Retry(ctx context.Context, old, from string, s runs.Submission, p *plan.Plan) error {
	_, _, err := n.service.Retry(ctx, old, from, n.local(s, p), false)
	return err
}

func (n *Node) local(s runs.Submission, p *plan.Plan) engine.Submission {
	return engine.Submission{Submission: s, ID: n.Owner.Run, Actor: service.Admin, Parsed: p}
}

// Resume carries on the local run, or one of its descendants.
func (n *Node) Resume(ctx context.Context, run string, raise runs.Limits) error {
	_, err := n.service.Order(ctx, run, core.Resume{Raise: raise, Actor: service.Admin})
	return err
}

// Refused reports whether an error of Submit, Retry or Resume is the request's fault.
func Refused(err error) bool {
	return errors.Is(err, engine.ErrConflict) || errors.Is(err, engine.ErrInvalid)
}

// Interrupt pauses the local run because its process is stopping. If that fails, the next start does it.
func (n *Node) Interrupt(ctx context.Context) {
	_, _ = n.service.Order(ctx, n.Owner.Run, core.Pause{Reason: engine.Interrupted, Actor: service.Admin})
}

// Busy reports whether the local run, or one of its descendants, has an attempt running.
func (n *Node) Busy(ctx context.Context) bool { return n.service.Busy(ctx, n.Owner.Run) }

// Plan returns the plan of any run.
func (n *Node) Plan(ctx context.Context, run string) (*plan.Plan, error) {
	return n.service.Plan(ctx, run)
}
