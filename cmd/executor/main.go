// Command executor serves roles for a Rostrum orchestrator.
package main

import (
	"os"

	"example.com/rostrum/internal/cli"
	"example.com/rostrum/internal/cli/executor"
)

func main() { os.Exit(cli.Main(executor.Command())) }
