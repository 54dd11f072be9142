package client

import "example.com/rostrum/runs"

// These are named here so that a program which submits a run and waits for it imports only this package.
type (
	// Submission asks for a run.
	Submission = runs.Submission
	// Run is what most calls return.
	Run = runs.Run
)

// The statuses of a run.
const (
	Running   = runs.Running
	Paused    = runs.Paused
	Succeeded = runs.Succeeded
	Failed    = runs.Failed
	Cancelled = runs.Cancelled
)
