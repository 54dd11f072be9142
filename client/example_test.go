package client_test

import (
	"context"
	"fmt"
	"log"

	"example.com/rostrum/client"
)

// This program submits a plan to the orchestrator that owns the data folder,
// and waits for its output.
func Example() {
	ctx := context.Background()
	c, err := client.New(client.Config{})
	if err != nil {
		log.Fatal(err)
	}
	run, err := c.Submit(ctx, client.Submission{
		Plan: []byte(`
inputs: {topic: {type: string}}
steps:
  - {id: essay, prompt: "Explain ${{ inputs.topic }}."}
output: ${{ steps.essay.output }}
`),
		Inputs: map[string]any{"topic": "tides"},
		Key:    "essay-on-tides", // running this program again finds the same run
	})
	if err != nil {
		log.Fatal(err)
	}
	run, err = c.Wait(ctx, run.ID)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(run.Status, string(run.Output))
}
