// Package conformance runs the same cases against each worker package, through a real executor and orchestrator.
// README.md says how to point it at a worker in another language.
package conformance
