package client

import "example.com/rostrum/runs"

// Run is what most calls return. It and its statuses are named here so that a
// program which submits a run and waits for it imports only this package.
type Run = runs.Run

// The statuses of a run.
const (
	Running   = runs.Running
	Paused    = runs.Paused
	Succeeded = runs.Succeeded
	Failed    = runs.Failed
	Cancelled = runs.Cancelled
)
