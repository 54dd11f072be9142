// Command go-capability is an executor whose agent has a capability of its own,
// for the role in plan.yaml.
package main

import (
	"context"
	"log"
	"os"
	"os/signal"
	"syscall"

	"example.com/rostrum/agent"
	"example.com/rostrum/agent/files"
	"example.com/rostrum/agent/openai"
	"example.com/rostrum/executor"
)

func register(ex *executor.Executor, model agent.Model) {
	scholar := &agent.Agent{
		Models:       []agent.Endpoint{{Name: "scholar's model", Model: model}},
		Capabilities: []agent.Capability{files.Read(files.Config{}), agent.Ask(), citations},
	}
	if key := os.Getenv("OPENAI_API_KEY"); key != "" {
		scholar.Secrets = []string{key}
	}
	executor.Handle(ex, "scholar", scholar.Handle)
}

func main() {
	model, err := openai.New(openai.Config{BaseURL: os.Getenv("OPENAI_BASE_URL"), Model: os.Getenv("MODEL"), Key: os.Getenv("OPENAI_API_KEY")})
	if err != nil {
		log.Fatalf("set OPENAI_BASE_URL and MODEL: %v", err)
	}
	ex, err := executor.New(executor.Config{})
	if err != nil {
		log.Fatal(err)
	}
	register(ex, model)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = ex.Run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
