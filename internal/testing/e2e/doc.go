// Package e2e tests the orchestrator and the executor as a user meets them: as
// processes, by their arguments, signals, output and exit statuses.
package e2e
