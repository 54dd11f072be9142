// Command orchestrator runs plans, serves them to a fleet of executors, and
// shows and audits what happened.
package main

import (
	"os"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/orchestrator"
)

func main() { os.Exit(cli.Main(orchestrator.Command())) }
