// Package frameworks has no code of its own. Its tests, which `make interop` runs, put the agents of
// examples/own-agents on their real frameworks, with real Rostrum processes and a scripted model.
package frameworks
